// The rules that take work out of a graph.

#ifndef TENSORD_SERVER_GRAPH_PASSES_SIMPLIFY_H_
#define TENSORD_SERVER_GRAPH_PASSES_SIMPLIFY_H_

#include <optional>

#include "server/graph/ir/graph.h"
#include "server/graph/passes/rewriter.h"

namespace tensord {

// Drops no-ops, merges transposes, folds pads into pools and products into
// sums, puts transposes, casts and broadcasts after the operations that shrink
// their input, and takes a cheaper operation where a constant allows one. No
// tensor grows, and the only change to a result is the order in which a sum
// rounds.
Graph Simplify(Graph graph);

// Those of its rules that merge aliases and transposes, and drop no-ops, as one
// rule for other passes.
std::optional<Value> Tidy(const Rewriter::Candidate& node, Rewriter& graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_SIMPLIFY_H_
