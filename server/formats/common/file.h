// Reads model files, which may be of any size or kind.

#ifndef TENSORD_SERVER_FORMATS_COMMON_FILE_H_
#define TENSORD_SERVER_FORMATS_COMMON_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord::formats {

// Failures are NOT_FOUND and name the file, but not its folder.

// Fails for anything but a regular file: a pipe would block its reader.
absl::StatusOr<int64_t> FileSize(const std::filesystem::path& file);

// Fills `bytes` from `offset` on.
absl::Status ReadPart(const std::filesystem::path& file, int64_t offset,
                      absl::Span<char> bytes);

// RESOURCE_EXHAUSTED for a file of over `max_bytes`; INVALID_ARGUMENT for one
// that is empty or a Git LFS pointer.
absl::StatusOr<std::string> ReadModelFile(const std::filesystem::path& file,
                                          int64_t max_bytes);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_FILE_H_
