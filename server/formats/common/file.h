// Reads model files, which may be of any size or kind.

#ifndef TENSORD_SERVER_FORMATS_COMMON_FILE_H_
#define TENSORD_SERVER_FORMATS_COMMON_FILE_H_

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord::formats {

// An open file. It stays the same one even if another takes its name. Failures
// are NOT_FOUND and name the file, but not its folder. Not thread-safe.
class InputFile {
 public:
  // Fails for anything but a regular file: a pipe would block its reader.
  static absl::StatusOr<InputFile> Open(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return size_; }

  // Fills `bytes` from `offset` on.
  absl::Status Read(int64_t offset, absl::Span<char> bytes) const;

  // RESOURCE_EXHAUSTED for a file of over `max_bytes`.
  absl::Status CheckSize(int64_t max_bytes) const;

  // INVALID_ARGUMENT for a file that is empty or a Git LFS pointer.
  absl::StatusOr<std::string> ReadAll() const;

 private:
  struct Close {
    void operator()(std::FILE* stream) const;
  };
  using Stream = std::unique_ptr<std::FILE, Close>;

  InputFile(std::filesystem::path path, Stream stream, int64_t size)
      : path_(std::move(path)), stream_(std::move(stream)), size_(size) {}

  std::filesystem::path path_;
  Stream stream_;
  int64_t size_;
};

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_FILE_H_
