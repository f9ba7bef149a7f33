// Reads all that is to be served of one model.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/model_memory.h"
#include "server/serving/repository/served_model.h"

namespace tensord {

// Makes of a model what serves it, or says why it can never run.
using Compile = std::function<absl::StatusOr<std::shared_ptr<const Step>>(
    std::unique_ptr<const Model>)>;

struct Loaded {
  // In rising order. They have no metrics or usage yet.
  std::vector<std::unique_ptr<ServedModel>> versions;

  absl::Status status;  // The first failure, if any.
  std::string failed_version;
};

// `path` is as FindModels() gives it. Logs what its config.pbtxt says in vain.
// The versions take their room in `memory`, unless that is null.
Loaded LoadModel(const std::string& name, const std::filesystem::path& path,
                 const Compile& compile, ModelMemory* memory);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_
