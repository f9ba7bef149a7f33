// Finds the parts of a graph that depend on weights, and on no input.

#ifndef TENSORD_SERVER_GRAPH_PASSES_WEIGHT_EXPRESSIONS_H_
#define TENSORD_SERVER_GRAPH_PASSES_WEIGHT_EXPRESSIONS_H_

#include <vector>

#include "server/graph/ir/graph.h"

namespace tensord {

// A tree of nodes, in the graph's order. The last is its root, and only that
// one's outputs are read by any other node.
using WeightExpression = std::vector<const Node*>;

// Each reads only constants and the roots of those before it. A node whose
// result has more elements than its inputs together is in none.
std::vector<WeightExpression> FindWeightExpressions(const Graph& graph);

// A graph without inputs that gives the root's outputs. What the expression
// reads must be constant by now.
Graph Extract(const Graph& graph, const WeightExpression& expression);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_WEIGHT_EXPRESSIONS_H_
