// What the float and the quantized pools have in common.

#ifndef TENSORD_SERVER_FORMATS_ONNX_LOWER_FAMILIES_H_
#define TENSORD_SERVER_FORMATS_ONNX_LOWER_FAMILIES_H_

#include "kernels/pool/pool.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {

// The pool that the node's attributes describe.
absl::StatusOr<PoolSpec> ReadPool(const NodeContext& context, PoolKind kind);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_LOWER_FAMILIES_H_
