// Convolutions and products of matrices, as ONNX and TFLite have them in
// common.

#ifndef TENSORD_SERVER_FORMATS_COMMON_PRODUCTS_H_
#define TENSORD_SERVER_FORMATS_COMMON_PRODUCTS_H_

#include <string_view>

#include "kernels/conv/conv.h"
#include "server/formats/common/emitter.h"

namespace tensord::formats {

// Between [batch, channels, lengths...] and [batch, lengths..., channels]. The
// planner cancels these between convolutions.
Expr ToChannelsLast(const Emitter& emit, const Expr& x);
Expr ToChannelsFirst(const Emitter& emit, const Expr& x);

// Swaps the last two axes.
Expr TransposeMatrices(const Emitter& emit, const Expr& x);

// As in NumPy, where a vector stands for a row or a column.
Expr MatMul(const Emitter& emit, const Expr& a, const Expr& b);

// Between [batch, tokens, heads * depth] and [batch, heads, tokens, depth].
// Errors start with `field`.
Expr SplitHeads(const Emitter& emit, std::string_view field, const Expr& x,
                int64_t heads);
Expr JoinHeads(const Emitter& emit, const Expr& x);

// The two kinds of "same" give length / stride outputs, rounded up, and put an
// odd cell of padding at the end or at the beginning.
enum class ConvPadding { kExplicit, kSameUpper, kSameLower };

// As ConvSpec, but lists that are empty take their defaults.
Expr Conv(const Emitter& emit, const Expr& x, const Expr& filter, ConvSpec spec,
          ConvPadding padding);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_PRODUCTS_H_
