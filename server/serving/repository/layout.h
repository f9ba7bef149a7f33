// Finds models on disk. docs/models.md shows the layouts.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_LAYOUT_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_LAYOUT_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensord {

// Entries in any one folder.
inline constexpr size_t kMaxFolderEntries = 16384;

// Each model's file or folder, by name. `root` is a model file, a model's
// folder, or a folder of either. A lone model is called `lone_name` if that is
// not empty.
absl::StatusOr<std::map<std::string, std::filesystem::path>> FindModels(
    const std::filesystem::path& root, std::string_view lone_name);

// The numbered folders of a model. Without any, it is its own version 1.
absl::StatusOr<std::map<int64_t, std::filesystem::path>> FindVersions(
    const std::filesystem::path& model);

// The model file of a version: `name` if that is not empty, else the one there
// is.
absl::StatusOr<std::filesystem::path> FindModelFile(
    const std::filesystem::path& version, std::string_view name);

// Changes when a file of the model does.
size_t Fingerprint(const std::filesystem::path& model);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_LAYOUT_H_
