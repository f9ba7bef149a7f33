#include "client/cpp/file.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/tensor.h"

namespace tensord::client {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

File Open(const std::string& path, const char* mode, FILE* standard) {
  if (path == "-") return {standard, [](FILE*) { return 0; }};
  return {std::fopen(path.c_str(), mode), std::fclose};
}

absl::Status TooLarge(std::string_view name) {
  return absl::ResourceExhaustedError(
      absl::StrCat(name, ": larger than the 2 GiB that one request can carry"));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const std::string_view name = InputName(path);
  const File file = Open(path, "rb", stdin);
  struct stat info;
  if (!file || fstat(fileno(file.get()), &info) != 0) {
    return absl::ErrnoToStatus(errno, name);
  }
  if (info.st_size > kMaxBytes) return TooLarge(name);

  std::string contents;
  contents.reserve(info.st_size);  // A pipe has no size, and grows the string.
  char buffer[1 << 16];
  while (!std::feof(file.get())) {
    const size_t size = std::fread(buffer, 1, sizeof(buffer), file.get());
    if (std::ferror(file.get())) return absl::ErrnoToStatus(errno, name);
    if (contents.size() + size > kMaxBytes) return TooLarge(name);
    contents.append(buffer, size);
  }
  return contents;
}

absl::Status WriteFile(const std::string& path,
                       std::initializer_list<std::string_view> pieces) {
  const std::string name = path == "-" ? "standard output" : path;
  const File file = Open(path, "wb", stdout);
  if (!file) return absl::ErrnoToStatus(errno, name);
  for (const std::string_view piece : pieces) {
    if (!piece.empty() &&
        std::fwrite(piece.data(), piece.size(), 1, file.get()) != 1) {
      return absl::ErrnoToStatus(errno, name);
    }
  }
  if (std::fflush(file.get()) != 0) return absl::ErrnoToStatus(errno, name);
  return absl::OkStatus();
}

std::string_view InputName(std::string_view path) {
  return path == "-" ? "standard input" : path;
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

std::string Quote(std::string_view text) {
  constexpr size_t kMaxLength = 40;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kMaxLength)),
                      text.size() > kMaxLength ? "...'" : "'");
}

}  // namespace tensord::client
