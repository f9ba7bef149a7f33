#include "base/quote.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "utf8_validity.h"

namespace tensord {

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

std::string Quote(std::string_view text) {
  return absl::StrCat("'", Printable(text), "'");
}

}  // namespace tensord
