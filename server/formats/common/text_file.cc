#include "server/formats/common/text_file.h"

#include <utf8_validity.h>

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "server/formats/common/file.h"

namespace tensord::formats {

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path,
                                         int64_t max_bytes) {
  ABSL_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  ABSL_RETURN_IF_ERROR(file.CheckSize(max_bytes));
  ABSL_ASSIGN_OR_RETURN(std::string text, file.ReadAll());
  if (text.find('\0') != std::string::npos)
    return Invalid("it has zero bytes, as UTF-16 does; save it as UTF-8");
  const size_t valid = utf8_range::SpanStructurallyValid(text);
  if (valid < text.size()) {
    return Invalid("line ", 1 + std::ranges::count(text.substr(0, valid), '\n'),
                   " is not UTF-8; save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::vector<std::string> SplitLines(std::string_view text) {
  std::vector<std::string> lines = absl::StrSplit(
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}), '\n');
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

}  // namespace tensord::formats
