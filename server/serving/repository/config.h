// A model's config.pbtxt, which may have been written for Triton.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_CONFIG_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_CONFIG_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "inference/inference.pb.h"
#include "kernels/core/dtype.h"
#include "server/formats/common/model.h"

namespace tensord {

struct Config {
  inference::ModelConfig fields;
  std::set<std::string> ignored;  // What it says to no effect, for a warning.
};

// An empty config if there is no such file.
absl::StatusOr<Config> ReadConfig(const std::filesystem::path& file);

// Which of the versions on disk, in rising order, are to be served.
std::vector<int64_t> ChooseVersions(const Config& config,
                                    std::vector<int64_t> versions);

inference::DataType ToConfigType(const Port& port);

// Nothing for TYPE_STRING, or what is no type.
std::optional<DType> FromConfigType(inference::DataType type);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_CONFIG_H_
