// Finds all that an ONNX model needs and tensord lacks.

#ifndef TENSORD_SERVER_FORMATS_ONNX_SUPPORT_H_
#define TENSORD_SERVER_FORMATS_ONNX_SUPPORT_H_

#include <string>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace tensord::formats::onnx_format {

// The name of the node's row in the table of operators, if it has one: "Relu",
// or with any other domain than ONNX's own, "com.microsoft.Gelu".
std::string OperatorName(const onnx::NodeProto& node);

// Returns the model's opset, or UNIMPLEMENTED with every operator, attribute,
// mode and type that is not supported.
absl::StatusOr<int> CheckSupport(const onnx::ModelProto& model);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_SUPPORT_H_
