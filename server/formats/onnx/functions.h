// A model's local functions.

#ifndef TENSORD_SERVER_FORMATS_ONNX_FUNCTIONS_H_
#define TENSORD_SERVER_FORMATS_ONNX_FUNCTIONS_H_

#include "absl/status/status.h"
#include "onnx/onnx_pb.h"

namespace tensord::formats::onnx_format {

// Of calls within calls.
inline constexpr int kMaxCallDepth = 64;

// Puts the body of its function in the place of each call, so that the rest of
// the reader never sees one. A node is then named by its path, "block/scale/0",
// and a function's tensors by their call, "sum in call 3".
//
// `model` must live on an arena. Its TensorProtos keep their addresses, and all
// calls of a function share that function's.
absl::Status InlineFunctions(onnx::ModelProto& model);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_FUNCTIONS_H_
