#include "server/serving/repository/layout.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <system_error>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "server/formats/common/text_file.h"
#include "server/formats/hub/reader.h"
#include "utf8_validity.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool HasModelExtension(const fs::path& path) {
  const std::string extension =
      absl::AsciiStrToLower(path.extension().string());
  return extension == ".onnx" || extension == ".onnxtxt" ||
         extension == ".tflite";
}

bool IsModelFile(const fs::path& path) {
  return HasModelExtension(path) && !IsFolder(path);
}

std::optional<int64_t> VersionOf(const fs::path& path) {
  const std::string name = path.filename();
  int64_t version;
  if (!std::ranges::all_of(name, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(name, &version) || !IsFolder(path)) {
    return std::nullopt;
  }
  return version;
}

// Sorted, and without what editors, archivers and volumes leave lying around.
absl::StatusOr<std::vector<fs::path>> List(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "lost+found" || name == "__MACOSX") {
      continue;
    }
    if (entries.size() == kMaxFolderEntries) {
      return absl::ResourceExhaustedError(absl::StrCat(
          Quote(folder.filename().string()), " has more than the limit of ",
          kMaxFolderEntries, " entries"));
    }
    entries.push_back(entry->path());
  }
  if (error) {
    return absl::NotFoundError(
        absl::StrCat("cannot read the folder: ", error.message()));
  }
  std::ranges::sort(entries);
  return entries;
}

// Whether `entry` shows that the folder it lies in is one model's.
bool BelongsToModel(const fs::path& entry) {
  if (entry.filename() == "config.pbtxt") return true;
  if (entry.stem() == "model") return HasModelExtension(entry);
  return VersionOf(entry) &&
         std::ranges::any_of(List(entry).value_or(std::vector<fs::path>()),
                             HasModelExtension);
}

// A stray model.onnx or config.pbtxt makes a repository look like one model.
void WarnOfHiddenModels(const std::vector<fs::path>& entries) {
  const auto hidden = std::ranges::find_if(entries, [](const fs::path& entry) {
    return !BelongsToModel(entry) &&
           std::ranges::any_of(List(entry).value_or(std::vector<fs::path>()),
                               BelongsToModel);
  });
  if (hidden == entries.end()) return;
  LOG_FIRST_N(WARNING, 1)
      << Quote(
             std::ranges::find_if(entries, BelongsToModel)->filename().string())
      << " makes the repository a single model, so "
      << Quote(hidden->filename().string()) << " is not served";
}

// The hub's cache has "models--ORG--NAME/snapshots/COMMIT".
std::string WithoutCachePrefix(const std::string& name) {
  return name.starts_with("models--") ? name.substr(name.rfind("--") + 2)
                                      : name;
}

// The snapshot that refs/main names, if `folder` is of the hub's cache.
std::optional<fs::path> CurrentSnapshot(const fs::path& folder) {
  const std::string commit(absl::StripAsciiWhitespace(
      formats::ReadTextFile(folder / "refs/main", 256).value_or("")));
  if (commit.empty() || !std::ranges::all_of(commit, absl::ascii_isxdigit))
    return std::nullopt;
  return folder / "snapshots" / commit;
}

// In "resize/1/model.onnx" only the first part says anything.
std::string NameOf(const fs::path& model) {
  std::error_code ignored;
  fs::path path = fs::absolute(model, ignored).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (IsModelFile(path)) {
    if (path.stem() != "model") return path.stem();
    path = path.parent_path();
  }
  if (IsHubFolder(path) && path.parent_path().filename() == "snapshots") {
    return WithoutCachePrefix(path.parent_path().parent_path().filename());
  }
  return (VersionOf(path) ? path.parent_path() : path).filename();
}

size_t Fingerprint(const fs::path& path, int depth) {
  if (!IsFolder(path)) {
    // Builds and archives give every file one modification time. But a file put
    // in another's place has its own inode, and nobody can set a change time.
    struct stat file = {};
    stat(path.c_str(), &file);
    return absl::HashOf(path.native(), file.st_dev, file.st_ino, file.st_size,
                        file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                        file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  }
  size_t hash = absl::HashOf(path.native());
  if (depth == 0) return hash;
  for (const fs::path& entry : List(path).value_or(std::vector<fs::path>())) {
    hash = absl::HashOf(hash, Fingerprint(entry, depth - 1));
  }
  return hash;
}

}  // namespace

absl::StatusOr<std::map<std::string, fs::path>> FindModels(
    const fs::path& root, std::string_view lone_name) {
  std::error_code error;
  if (!fs::exists(fs::status(root, error))) {
    return absl::NotFoundError(error.message());
  }
  std::vector<fs::path> entries;
  if (IsFolder(root)) {
    ABSL_ASSIGN_OR_RETURN(entries, List(root));
  }
  std::map<std::string, fs::path> models;
  if (const fs::path hub = CurrentSnapshot(root).value_or(root);
      IsHubFolder(hub)) {
    models[NameOf(hub)] = hub;
    entries.clear();
  } else if (!IsFolder(root) || std::ranges::any_of(entries, BelongsToModel)) {
    WarnOfHiddenModels(entries);
    models[NameOf(root)] = root;
    entries.clear();
  }
  for (const fs::path& entry : entries) {
    if (!IsFolder(entry) && !HasModelExtension(entry)) continue;
    std::string name = IsFolder(entry) ? entry.filename() : entry.stem();
    const std::optional<fs::path> snapshot = CurrentSnapshot(entry);
    if (snapshot) name = WithoutCachePrefix(name);
    if (!utf8_range::IsStructurallyValid(name) ||
        !models.emplace(name, snapshot.value_or(entry)).second) {
      LOG_FIRST_N(WARNING, 16)
          << "skipping " << Quote(entry.filename().string())
          << ": its name is another model's, or is not UTF-8";
    }
  }
  if (models.size() == 1 && !lone_name.empty()) {
    return {{{std::string(lone_name), models.begin()->second}}};
  }
  LOG_IF_FIRST_N(WARNING, !lone_name.empty() && models.size() > 1, 1)
      << "--model-name is ignored, since there are " << models.size()
      << " models";
  return models;
}

absl::StatusOr<std::map<int64_t, fs::path>> FindVersions(
    const fs::path& model) {
  std::map<int64_t, fs::path> versions;
  if (IsFolder(model)) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> entries, List(model));
    for (const fs::path& entry : entries) {
      if (const std::optional<int64_t> version = VersionOf(entry);
          version && (!IsHubFolder(model) || BelongsToModel(entry))) {
        versions[*version] = entry;
      }
    }
  }
  if (versions.empty()) versions[1] = model;
  return versions;
}

absl::StatusOr<fs::path> FindModelFile(const fs::path& version,
                                       std::string_view name) {
  if (!IsFolder(version)) return version;
  ABSL_ASSIGN_OR_RETURN(std::vector<fs::path> files, List(version));
  std::erase_if(files, [&](const fs::path& file) {
    return name.empty() ? !HasModelExtension(file) : file.filename() != name;
  });
  const auto is_standard = [](const fs::path& file) {
    return file.stem() == "model";
  };
  if (std::ranges::any_of(files, is_standard)) {
    std::erase_if(files, std::not_fn(is_standard));
  }
  if (files.empty()) {
    return absl::NotFoundError(
        name.empty() ? "there is no model.onnx, model.onnxtxt or model.tflite"
                     : absl::StrCat("default_model_filename: there is no ",
                                    Quote(name)));
  }
  if (files.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("both ", Quote(files[0].filename().string()), " and ",
                     Quote(files[1].filename().string()),
                     " could be the model: keep one, or name it as "
                     "default_model_filename in config.pbtxt"));
  }
  // Triton keeps a model with external data in a folder of the file's name.
  return IsFolder(files[0]) ? files[0] / "model.onnx" : files[0];
}

size_t Fingerprint(const fs::path& model) {
  return Fingerprint(model, /*depth=*/3);
}

}  // namespace tensord
