// What the standard normalisations and those of com.microsoft have in common.

#ifndef TENSORD_SERVER_FORMATS_ONNX_LOWER_NORMS_H_
#define TENSORD_SERVER_FORMATS_ONNX_LOWER_NORMS_H_

#include <string_view>

#include "kernels/norm/layer_norm.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {

// Normalises `x`, and applies the node's inputs named `scale` and `bias`, which
// broadcast to it. The second may be left out. The result has the first's type.
Expr NormalizeLayer(const NodeContext& context, const LayerNormSpec& spec,
                    const Expr& x, std::string_view scale,
                    std::string_view bias);

// The mean that `spec` subtracts from each row, and the factor that it then
// applies. They have the type of Widened(), and the rank of `x`.
Expr RowMeans(const Emitter& emit, const LayerNormSpec& spec, const Expr& x);
Expr RowFactors(const Emitter& emit, const LayerNormSpec& spec, const Expr& x);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_LOWER_NORMS_H_
