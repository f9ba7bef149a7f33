// Makes one program of elementwise nodes that feed each other.

#ifndef TENSORD_SERVER_GRAPH_PASSES_JOIN_PROGRAMS_H_
#define TENSORD_SERVER_GRAPH_PASSES_JOIN_PROGRAMS_H_

#include "server/graph/ir/graph.h"

namespace tensord {

// A node joins its reader if it has no other, gives as many elements, and the
// two together are within the limits of a program. No bit of a result changes.
Graph JoinPrograms(Graph graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_JOIN_PROGRAMS_H_
