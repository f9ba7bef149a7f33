// Finds the files in which an ONNX model keeps its tensors.

#ifndef TENSORD_SERVER_FORMATS_ONNX_EXTERNAL_DATA_H_
#define TENSORD_SERVER_FORMATS_ONNX_EXTERNAL_DATA_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace tensord::formats::onnx_format {

// The file that `location` names for the model in the file `model`. Once every
// link has been followed, it must lie in the model's folder or below it, or
// else right beside the file that `model` is a link to, as in Hugging Face's
// cache.
absl::StatusOr<std::filesystem::path> FindExternalData(
    const std::filesystem::path& model, const std::string& location);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_EXTERNAL_DATA_H_
