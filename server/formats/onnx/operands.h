// Checks and conversions of a node's inputs and outputs, for operators that
// take many.

#ifndef TENSORD_SERVER_FORMATS_ONNX_OPERANDS_H_
#define TENSORD_SERVER_FORMATS_ONNX_OPERANDS_H_

#include <string_view>

#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {

// `x` in the type that sums of it are taken in: 16-bit floats become FLOAT32.
// Unless it holds floats, the error starts with `field`.
Expr Widened(const Emitter& emit, std::string_view field, const Expr& x);

// The first of `results`, as many as the node has outputs.
absl::StatusOr<Values> Outputs(const NodeContext& context, Exprs results);

// Checks that `x` broadcasts to `shape`. The error starts with `field`.
absl::Status CheckBroadcastsTo(const Emitter& emit, std::string_view field,
                               const Expr& x, DimsView shape);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_OPERANDS_H_
