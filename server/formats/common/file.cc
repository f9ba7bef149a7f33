#include "server/formats/common/file.h"

#include <sys/stat.h>

#include <cerrno>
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

absl::StatusOr<InputFile> InputFile::Open(std::filesystem::path path) {
  struct stat about = {};
  if (stat(path.c_str(), &about) == 0 && !S_ISREG(about.st_mode)) {
    return Unreadable(path, "it is not a regular file");
  }
  Stream stream(std::fopen(path.c_str(), "rbe"));
  if (stream == nullptr || fstat(fileno(stream.get()), &about) != 0) {
    return Unreadable(path, std::generic_category().message(errno));
  }
  return InputFile(std::move(path), std::move(stream), about.st_size);
}

absl::Status InputFile::Read(int64_t offset, absl::Span<char> bytes) const {
  if (bytes.empty()) return absl::OkStatus();
  if (fseeko(stream_.get(), offset, SEEK_SET) != 0 ||
      std::fread(bytes.data(), bytes.size(), 1, stream_.get()) != 1) {
    return Unreadable(path_, "it changed while it was being read");
  }
  return absl::OkStatus();
}

absl::Status InputFile::CheckSize(int64_t max_bytes) const {
  return CheckLimit("bytes in the file", size_, max_bytes);
}

absl::StatusOr<std::string> InputFile::ReadAll() const {
  std::string bytes(size_, '\0');
  ABSL_RETURN_IF_ERROR(Read(0, absl::MakeSpan(bytes)));
  if (bytes.empty()) return Invalid("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return Invalid("the file is a Git LFS pointer; run `git lfs pull`");
  }
  return bytes;
}

void InputFile::Close::operator()(std::FILE* stream) const {
  static_cast<void>(std::fclose(stream));  // Nothing was written.
}

}  // namespace tensord::formats
