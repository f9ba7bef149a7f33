// Reads the text files that lie beside a model, however an editor saved them.

#ifndef TENSORD_SERVER_FORMATS_COMMON_TEXT_FILE_H_
#define TENSORD_SERVER_FORMATS_COMMON_TEXT_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord::formats {

// Without a byte order mark. Fails, with the cause, unless it is UTF-8.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path,
                                         int64_t max_bytes);

// A line ends with LF, CRLF or CR. Blank lines count, except at the end.
std::vector<std::string> SplitLines(std::string_view text);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_TEXT_FILE_H_
