#include "base/status.h"

namespace tensord {

absl::Status CheckLimit(std::string_view what, uint64_t count, uint64_t limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(what, ": ", count, " is over the limit of ", limit));
}

absl::Status Cancelled() {
  return absl::CancelledError("the call was cancelled");
}

}  // namespace tensord
