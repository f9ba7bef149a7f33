// Keeps activations channels-last from one convolution to the next.
//
// A reader wraps each convolution of a channels-first model in two transposes.
// This pass moves the second one forward, past whatever can work in either
// layout, until it meets the first one of the next convolution and both vanish:
//
//   conv, to_first, add(bias), relu, pool, to_last, conv
//   conv, add(bias'), relu, pool', conv

#ifndef TENSORD_SERVER_GRAPH_PASSES_CHANNELS_LAST_H_
#define TENSORD_SERVER_GRAPH_PASSES_CHANNELS_LAST_H_

#include "server/graph/ir/graph.h"

namespace tensord {

// A graph without convolutions is left as it is.
Graph KeepChannelsLast(Graph graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_CHANNELS_LAST_H_
