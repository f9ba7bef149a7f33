// Reads a folder as the Hugging Face hub lays it out. docs/hub.md has the
// rules.

#ifndef TENSORD_SERVER_FORMATS_HUB_READER_H_
#define TENSORD_SERVER_FORMATS_HUB_READER_H_

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/model_memory.h"
#include "server/formats/hub/hub_model.h"

namespace tensord {

// Whether it has config.json, weights, and a tokenizer or an image processor.
bool IsHubFolder(const std::filesystem::path& folder);

// `preferred` is the name of an ONNX file, in the folder or in its onnx/, and
// may be empty. The files may hold anything. Otherwise as ReadOnnxModel().
absl::StatusOr<HubModel> ReadHubFolder(const std::filesystem::path& folder,
                                       std::string_view preferred,
                                       ModelMemory* memory);

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_HUB_READER_H_
