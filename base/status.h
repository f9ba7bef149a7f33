// The errors that every layer reports.

#ifndef TENSORD_BASE_STATUS_H_
#define TENSORD_BASE_STATUS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tensord {

// INVALID_ARGUMENT. The message names the field, the value and the rule.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// RESOURCE_EXHAUSTED, "nodes: 70000 is over the limit of 65536", if it is.
absl::Status CheckLimit(std::string_view what, uint64_t count, uint64_t limit);

// What work that nobody waits for any more ends with.
absl::Status Cancelled();

}  // namespace tensord

#endif  // TENSORD_BASE_STATUS_H_
