// Leaves out the work that no output depends on, within a tensor.

#ifndef TENSORD_SERVER_GRAPH_PASSES_UNREAD_ROWS_H_
#define TENSORD_SERVER_GRAPH_PASSES_UNREAD_ROWS_H_

#include "server/graph/ir/graph.h"

namespace tensord {

// Where only a slice of a result is read, computes only that slice, and so on
// back through the graph. A classifier that reads its first token thus runs
// most of its last layer for that token alone.
Graph DropUnreadRows(Graph graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_UNREAD_ROWS_H_
