#include "server/graph/ir/awaited.h"

#include <string>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace tensord {
namespace {

constexpr std::string_view kAwaitedPayload = "tensord/awaited";

}  // namespace

absl::Status Awaiting(Value value, absl::Status error) {
  // Clang cannot link to the packaged constructor from a std::string.
  error.SetPayload(kAwaitedPayload,
                   absl::Cord(std::string_view(absl::StrCat(value))));
  return error;
}

std::optional<Value> AwaitedValue(const absl::Status& error) {
  const std::optional<absl::Cord> text = error.GetPayload(kAwaitedPayload);
  Value value = 0;
  if (text && absl::SimpleAtoi(std::string(*text), &value)) return value;
  return std::nullopt;
}

}  // namespace tensord
