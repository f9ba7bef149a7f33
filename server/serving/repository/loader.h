// Reads all that is to be served of one model.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/media/image/image_file.h"
#include "server/runtime/executor.h"
#include "server/serving/repository/served_model.h"

namespace tensord {

class Repository;

// Makes of a model what serves it, or says why it can never run.
using Compile = std::function<absl::StatusOr<std::shared_ptr<const Step>>(
    std::unique_ptr<const Model>)>;

// The same of an ensemble's config. The members have been loaded, if they can
// be.
using Assemble = std::function<absl::StatusOr<std::shared_ptr<const Step>>(
    const inference::ModelConfig&, const Repository&)>;

struct LoadOptions {
  Executor* executor = nullptr;  // Must outlive the models.
  Compile compile;
  Assemble assemble;
  media::ImageOptions image;
  std::string hub_file;  // See ReadHubFolder().
};

struct Loaded {
  // In rising order. They have no metrics or usage yet.
  std::vector<std::unique_ptr<ServedModel>> versions;

  absl::Status status;  // The first failure, if any.
  std::string failed_version;
};

// `path` is as FindModels() gives it. Logs what its config.pbtxt says in vain.
// `assemble` stands in for that of `options`.
Loaded LoadModel(const std::string& name, const std::filesystem::path& path,
                 const LoadOptions& options,
                 absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Step>>(
                     const inference::ModelConfig&)>
                     assemble);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_
