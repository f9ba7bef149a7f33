#include "server/models/common/errors.h"

#include "absl/strings/escaping.h"
#include "utf8_validity.h"

namespace tensord::models {

absl::Status CheckLimit(std::string_view what, uint64_t count, uint64_t limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(what, ": ", count, " is over the limit of ", limit));
}

std::string Printable(std::string_view text, size_t max_bytes) {
  std::string_view start = text.substr(0, max_bytes);
  const bool is_utf8 = utf8_range::IsStructurallyValid(text);
  if (is_utf8) {
    start = start.substr(0, utf8_range::SpanStructurallyValid(start));
  }
  return absl::StrCat(
      is_utf8 ? absl::Utf8SafeCHexEscape(start) : absl::CHexEscape(start),
      start.size() < text.size() ? "..." : "");
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("'", Printable(text), "'");
}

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

}  // namespace tensord::models
