#include "server/formats/common/file.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"

namespace tensord::formats {
namespace {

absl::Status Unreadable(const std::filesystem::path& file,
                        std::string_view why) {
  return absl::NotFoundError(
      absl::StrCat("cannot read ", Quote(file.filename().native()), ": ", why));
}

}  // namespace

absl::StatusOr<int64_t> FileSize(const std::filesystem::path& file) {
  std::error_code error;
  const int64_t size = std::filesystem::file_size(file, error);
  if (error == std::errc::not_supported) {
    return Unreadable(file, "it is not a regular file");
  }
  if (error) return Unreadable(file, error.message());
  return size;
}

absl::Status ReadPart(const std::filesystem::path& file, int64_t offset,
                      absl::Span<char> bytes) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) return Unreadable(file, std::generic_category().message(errno));
  if (!stream.seekg(offset).read(bytes.data(), std::ssize(bytes))) {
    return Unreadable(file, "it changed while it was being read");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadModelFile(const std::filesystem::path& file,
                                          int64_t max_bytes) {
  ABSL_ASSIGN_OR_RETURN(const int64_t size, FileSize(file));
  ABSL_RETURN_IF_ERROR(CheckLimit("bytes in the file", size, max_bytes));
  std::string bytes(size, '\0');
  ABSL_RETURN_IF_ERROR(ReadPart(file, 0, absl::MakeSpan(bytes)));
  if (bytes.empty()) return Invalid("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return Invalid("the file is a Git LFS pointer; run `git lfs pull`");
  }
  return bytes;
}

}  // namespace tensord::formats
