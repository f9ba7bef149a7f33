// Finds all that an ONNX model needs and tensord lacks.

#ifndef TENSORD_SERVER_FORMATS_ONNX_SUPPORT_H_
#define TENSORD_SERVER_FORMATS_ONNX_SUPPORT_H_

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace tensord::formats::onnx_format {

// Returns the model's opset, or UNIMPLEMENTED with every operator, attribute,
// mode and type that is not supported.
absl::StatusOr<int> CheckSupport(const onnx::ModelProto& model);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_SUPPORT_H_
