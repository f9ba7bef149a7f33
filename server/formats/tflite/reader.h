// Reads TFLite models. docs/operators.md lists what is supported.
//
// Loading verifies the FlatBuffer and checks its wiring (subgraph.h). Then, for
// each set of input types, the nodes are lowered in order (lower.h), each by
// its row of the operator table (operators.h). An INT8 ADD with a fused RELU,
// for one, becomes: dequantize both inputs, add, take the maximum with 0, and
// quantize as the output declares. The planner joins those into one loop.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_READER_H_
#define TENSORD_SERVER_FORMATS_TFLITE_READER_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/formats/common/model.h"

namespace tensord {

// The model is the file's first subgraph. Ports take their names from its
// signature, if it has one, and answer to their tensors' names too.
//
// The file may hold anything. Errors are one line of UTF-8: UNIMPLEMENTED, with
// everything that is not supported; RESOURCE_EXHAUSTED past a limit; NOT_FOUND
// for a file that cannot be read; and otherwise INVALID_ARGUMENT.
//
// If `memory` is given, the model takes its room there before it is read.
absl::StatusOr<std::unique_ptr<const Model>> ReadTfliteModel(
    const std::filesystem::path& file, ModelMemory* memory = nullptr);

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_TFLITE_READER_H_
