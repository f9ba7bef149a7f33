// Reads ONNX models. docs/operators.md lists what is supported.

#ifndef TENSORD_SERVER_FORMATS_ONNX_READER_H_
#define TENSORD_SERVER_FORMATS_ONNX_READER_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/formats/common/model.h"

namespace tensord {

// Reads ONNX's text syntax if the name ends in ".onnxtxt", and otherwise the
// binary format. external_data.h says where external data may lie. Reading
// takes little more memory than the model then keeps.
//
// The file may hold anything. Errors are one line of UTF-8: UNIMPLEMENTED, with
// everything that is not supported; RESOURCE_EXHAUSTED past a limit; NOT_FOUND
// for a file that cannot be read; and otherwise INVALID_ARGUMENT.
//
// If `memory` is given, the model takes its room there before it is read.
absl::StatusOr<std::unique_ptr<const Model>> ReadOnnxModel(
    const std::filesystem::path& file, ModelMemory* memory = nullptr);

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_ONNX_READER_H_
