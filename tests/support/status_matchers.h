// Matchers for absl::Status and absl::StatusOr. Packaged builds of Abseil leave
// its own out.

#ifndef TENSORD_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define TENSORD_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"

namespace tensord::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") { return StatusOf(arg).ok(); }

MATCHER_P(IsOkAndHolds, value, "") {
  return arg.ok() &&
         ::testing::ExplainMatchResult(value, *arg, result_listener);
}

MATCHER_P(StatusIs, code, "") { return StatusOf(arg).code() == code; }

MATCHER_P2(StatusIs, code, message, "") {
  return StatusOf(arg).code() == code &&
         ::testing::ExplainMatchResult(
             message, std::string(StatusOf(arg).message()), result_listener);
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_SUPPORT_STATUS_MATCHERS_H_
