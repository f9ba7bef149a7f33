#include "server/serving/repository/loader.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "server/formats/onnx/reader.h"
#include "server/formats/tflite/reader.h"
#include "server/serving/repository/config.h"
#include "server/serving/repository/layout.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

absl::Status LoadVersion(const fs::path& folder, const Compile& compile,
                         ModelMemory* memory, Config& config,
                         ServedModel& served) {
  ABSL_ASSIGN_OR_RETURN(
      const fs::path file,
      FindModelFile(folder, config.fields.default_model_filename()));
  const auto read = absl::EndsWithIgnoreCase(file.native(), ".tflite")
                        ? ReadTfliteModel
                        : ReadOnnxModel;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<const Model> model, read(file, memory));
  ABSL_ASSIGN_OR_RETURN(served.step, compile(std::move(model)));
  served.signature = Configure(served.step->signature(), config);
  return absl::OkStatus();
}

absl::Status LoadVersions(const std::string& name, const fs::path& path,
                          const Compile& compile, ModelMemory* memory,
                          Loaded& loaded) {
  ABSL_ASSIGN_OR_RETURN(Config config, ReadConfig(path / "config.pbtxt"));
  ABSL_ASSIGN_OR_RETURN(const auto folders, FindVersions(path));
  std::vector<int64_t> versions;
  versions.reserve(folders.size());
  for (const auto& [version, folder] : folders) versions.push_back(version);
  versions = ChooseVersions(config, std::move(versions));
  if (versions.empty()) {
    return absl::NotFoundError(
        "config.pbtxt: version_policy names no version that exists");
  }

  absl::Status first_failure;
  for (const int64_t version : versions) {
    auto served = std::make_unique<ServedModel>();
    served->name = name;
    served->version = version;
    if (absl::Status status =
            LoadVersion(folders.at(version), compile, memory, config, *served);
        status.ok()) {
      loaded.versions.push_back(std::move(served));
    } else if (first_failure.ok()) {
      first_failure = std::move(status);
      loaded.failed_version = absl::StrCat(version);
    }
  }
  if (!config.fields.name().empty() && config.fields.name() != name) {
    config.ignored.insert("name");
  }
  LOG_IF(WARNING, !config.ignored.empty())
      << "model " << Quote(name) << ": config.pbtxt: ignoring "
      << absl::StrJoin(config.ignored, ", ");
  return first_failure;
}

}  // namespace

Loaded LoadModel(const std::string& name, const fs::path& path,
                 const Compile& compile, ModelMemory* memory) {
  Loaded loaded;
  loaded.status = LoadVersions(name, path, compile, memory, loaded);
  return loaded;
}

}  // namespace tensord
