#include "server/formats/common/errors.h"

namespace tensord::formats {

absl::Status Unsupported::status() const {
  // Room for every standard operator that is left out, yet within the 8 KiB
  // that gRPC clients accept for a status.
  constexpr size_t kMaxBytes = 4000;

  if (features_.empty()) return absl::OkStatus();
  std::string list;
  size_t listed = 0;
  for (const std::string& feature : features_) {
    if (list.size() > kMaxBytes) {
      absl::StrAppend(&list, " and ", features_.size() - listed, " more");
      break;
    }
    absl::StrAppend(&list, listed++ == 0 ? "" : ", ", feature);
  }
  return absl::UnimplementedError(absl::StrCat("not supported: ", list));
}

}  // namespace tensord::formats
