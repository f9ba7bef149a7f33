#include "server/formats/onnx/external_data.h"

#include <system_error>

#include "base/status.h"

// Folders are compared by identity and never by canonical name: KServe mounts a
// model under /proc/PID/root, a link that the kernel follows into another
// container but whose text is just "/".

namespace tensord::formats::onnx_format {
namespace {

namespace fs = std::filesystem;

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

bool IsSameFolder(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

// A path of the same file whose last part is no link. Empty if there is none.
fs::path FollowLinks(fs::path file) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code error;
  for (int links = 0; links <= kMaxLinks && !error; ++links) {
    if (!fs::is_symlink(file, error)) return error ? fs::path() : file;
    file = FolderOf(file) / fs::read_symlink(file, error);
  }
  return {};
}

bool IsWithin(fs::path folder, const fs::path& ancestor) {
  std::error_code error;
  while (!IsSameFolder(folder, ancestor)) {
    const fs::path parent = folder / "..";
    if (fs::equivalent(folder, parent, error) || error) return false;
    folder = parent;
  }
  return true;
}

}  // namespace

absl::StatusOr<fs::path> FindExternalData(const fs::path& model,
                                          const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Invalid("the location is not a file's name");
  }
  if (const fs::path path = fs::path(location).lexically_normal();
      path.is_absolute() || *path.begin() == "..") {
    return Invalid("it lies outside the model's folder");
  }
  const fs::path named = FolderOf(model) / location;
  if (std::error_code error; !fs::exists(fs::status(named, error))) {
    return absl::NotFoundError(error.message());
  }
  fs::path file = FollowLinks(named);
  const fs::path real_model = FollowLinks(model);
  if (!file.empty() && !real_model.empty() &&
      (IsWithin(FolderOf(file), FolderOf(model)) ||
       IsSameFolder(FolderOf(file), FolderOf(real_model)))) {
    return file;
  }
  return Invalid("a symbolic link leads outside the model's folder");
}

}  // namespace tensord::formats::onnx_format
