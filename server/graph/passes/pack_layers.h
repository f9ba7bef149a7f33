// Puts convolutions and dense layers in the form in which they run.

#ifndef TENSORD_SERVER_GRAPH_PASSES_PACK_LAYERS_H_
#define TENSORD_SERVER_GRAPH_PASSES_PACK_LAYERS_H_

#include "server/graph/ir/graph.h"

namespace tensord {

// Each convolution, and each product with one matrix, of floats or of INT32
// becomes a LinearSpec and an operation that packs its weights, which the
// WeightStore then computes once. Floats of 16 bits are multiplied as float32.
Graph PackLayers(Graph graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_PACK_LAYERS_H_
