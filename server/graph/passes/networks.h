// The passes for whole networks, in their order.

#ifndef TENSORD_SERVER_GRAPH_PASSES_NETWORKS_H_
#define TENSORD_SERVER_GRAPH_PASSES_NETWORKS_H_

#include "server/graph/ir/graph.h"

namespace tensord {

// Does nothing unless the graph has a convolution or a product. Otherwise it
// recognises spelled-out operations, keeps channels last, drops unread rows,
// and makes layers with packed weights.
Graph PrepareNetwork(Graph graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_NETWORKS_H_
