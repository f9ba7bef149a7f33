// Reads and writes arithmetic in a rule, one operation at a time.

#ifndef TENSORD_SERVER_GRAPH_PASSES_FORMULA_H_
#define TENSORD_SERVER_GRAPH_PASSES_FORMULA_H_

#include <optional>
#include <utility>

#include "kernels/elementwise/elementwise.h"
#include "server/graph/passes/rewriter.h"

namespace tensord {

// Nothing unless a node of the one instruction `op` computes `value`.
std::optional<Values> OperandsOf(ElementOp op, Value value,
                                 const Rewriter& graph);

// The same for a node about to be added.
std::optional<Values> OperandsOf(ElementOp op, const Rewriter::Candidate& node);

// Nothing unless `value` is a constant of one element.
std::optional<double> NumberOf(Value value, const Rewriter& graph);

// If `value` is another times a number, or over one: those two.
std::optional<std::pair<Value, double>> AsMultiple(Value value,
                                                   const Rewriter& graph);

// These add a node as Rewriter::AddOnWeights() does.
Value AddMap(ElementOp op, Values operands, Rewriter& graph);
Value AddCast(Value value, DType to, Rewriter& graph);
Value AddReshape(Value value, Dims shape, Rewriter& graph);

// A constant of rank 0. `number` must fit `dtype`.
Value AddNumber(Scalar number, DType dtype, Rewriter& graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_FORMULA_H_
