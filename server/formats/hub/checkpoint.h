// Makes a model of an architecture and its weights.

#ifndef TENSORD_SERVER_FORMATS_HUB_CHECKPOINT_H_
#define TENSORD_SERVER_FORMATS_HUB_CHECKPOINT_H_

#include <filesystem>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/model_memory.h"
#include "server/formats/common/model.h"
#include "server/formats/hub/layers.h"

namespace tensord::formats::hub {

// Reads only the weights that the architecture uses, and fails unless it can be
// built with them. `account` may be null.
absl::StatusOr<std::unique_ptr<const Model>> ReadCheckpoint(
    Architecture architecture, const std::filesystem::path& safetensors,
    std::shared_ptr<MemoryAccount> account);

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_CHECKPOINT_H_
