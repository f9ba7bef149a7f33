// Runs quantized layers in 8-bit arithmetic.

#ifndef TENSORD_SERVER_GRAPH_PASSES_BYTE_LAYER_H_
#define TENSORD_SERVER_GRAPH_PASSES_BYTE_LAYER_H_

#include <optional>

#include "kernels/linear/linear.h"
#include "server/graph/passes/rewriter.h"

namespace tensord {

// Adds `layer`, of FLOAT32 or INT32 factors, as a product of bytes. Gives
// nothing unless both are made from 8-bit tensors, and that suits the layer.
//
// With x as UINT8, w as INT8 and zero points a and b, the sums are
//
//   sum((x - a)(w - b)) = sum(x w) - a sum(w) - b (sum(x) - depth a)
//
// in which only sum(x w) takes time: sum(w) is a weight, and b is mostly 0.
std::optional<Value> AddByteLayer(const LinearSpec& layer, Value input,
                                  Value filter, Rewriter& graph);

// Adds a PackSpec that suits `layer` on this machine.
Value AddPacked(const LinearSpec& layer, Value filter, Rewriter& graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_BYTE_LAYER_H_
