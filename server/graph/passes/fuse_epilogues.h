// Has layers do the elementwise work that follows them.

#ifndef TENSORD_SERVER_GRAPH_PASSES_FUSE_EPILOGUES_H_
#define TENSORD_SERVER_GRAPH_PASSES_FUSE_EPILOGUES_H_

#include "server/graph/ir/graph.h"

namespace tensord {

// A program that alone reads a LinearSpec's result joins its epilogue, if the
// other operands vary by row, by column, by both or by neither. That covers a
// bias, a batch norm, a residual, the usual activations, and requantizing. No
// bit of a result changes.
Graph FuseEpilogues(Graph graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_FUSE_EPILOGUES_H_
