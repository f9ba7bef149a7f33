// Finds the parts of a graph that depend on weights, and on no input.

#ifndef TENSORD_SERVER_GRAPH_PASSES_WEIGHT_EXPRESSIONS_H_
#define TENSORD_SERVER_GRAPH_PASSES_WEIGHT_EXPRESSIONS_H_

#include <vector>

#include "server/graph/ir/graph.h"

namespace tensord {

// A tree of nodes, in the graph's order. The last is its root, and only that
// one's outputs are read by any other node.
using WeightExpression = std::vector<const Node*>;

// None varies with the request, so a model has only so many. Each reads only
// constants and the roots of those before it. No result has more elements than
// the constants behind it, since a broadcast would only take more memory; and
// all of them have at most kMaxWeightGrowth times as many as the weights.
inline constexpr int kMaxWeightGrowth = 4;
std::vector<WeightExpression> FindWeightExpressions(const Graph& graph);

// A graph without inputs that gives the root's outputs. What the expression
// reads must be constant by now.
Graph Extract(const Graph& graph, const WeightExpression& expression);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_WEIGHT_EXPRESSIONS_H_
