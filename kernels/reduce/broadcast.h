// Combines each float32 of a block with a number that belongs to its result.

#ifndef TENSORD_KERNELS_REDUCE_BROADCAST_H_
#define TENSORD_KERNELS_REDUCE_BROADCAST_H_

#include "kernels/reduce/block.h"

namespace tensord::reduce {

enum class BroadcastKind {
  kSubtract,     // x - y
  kMultiply,     // x * y
  kExpOfExcess,  // exp(x - y), where y is at least x, or NaN
};

// `operands` is a Buffer with one y for each result. `from` and `to` differ at
// most in their strides, and both or neither have rows without gaps between.
// `in` may be `out`.
void Broadcast(BroadcastKind kind, const float* in, const Block& from,
               const float* operands, float* out, const Block& to);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_BROADCAST_H_
