// Reads all that is to be served of one model.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/serving/repository/served_model.h"

namespace tensord {

struct Loaded {
  // In rising order. They have no key, metrics or usage yet.
  std::vector<std::unique_ptr<ServedModel>> versions;

  absl::Status status;  // The first failure, if any.
  std::string failed_version;
};

// `path` is as FindModels() gives it. Logs what its config.pbtxt says in vain.
Loaded LoadModel(const std::string& name, const std::filesystem::path& path);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_LOADER_H_
