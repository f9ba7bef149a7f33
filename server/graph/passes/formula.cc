#include "server/graph/passes/formula.h"

#include <utility>

#include "server/graph/ir/alias.h"

namespace tensord {

std::optional<Values> OperandsOf(ElementOp op, Value value,
                                 const Rewriter& graph) {
  const auto map = graph.ProducerOf<ElementwiseSpec>(value);
  if (!map || map->spec.program.size() != 1 || map->spec.program[0].op != op) {
    return std::nullopt;
  }
  Values operands;
  for (const int operand : map->spec.program[0].operands) {
    operands.push_back(map->inputs[operand]);
  }
  return operands;
}

std::optional<double> NumberOf(Value value, const Rewriter& graph) {
  const std::optional<Constant> constant = graph.ConstantOf(value);
  if (!constant || constant->type().elements() != 1) return std::nullopt;
  return ToDouble((*constant)[0]);
}

Value AddMap(ElementOp op, Values operands, Rewriter& graph) {
  Instruction instruction{op};
  for (int i = 0; i < std::ssize(operands); ++i) {
    instruction.operands.push_back(i);
  }
  return graph.AddOnWeights(ElementwiseSpec{{std::move(instruction)}},
                            std::move(operands));
}

Value AddCast(Value value, DType to, Rewriter& graph) {
  if (graph.type(value).dtype == to) return value;
  return graph.AddOnWeights(ElementwiseSpec{{{ElementOp::kCast, {0}, to}}},
                            {value});
}

Value AddReshape(Value value, Dims shape, Rewriter& graph) {
  const TensorType type{graph.type(value).dtype, std::move(shape)};
  const std::optional<Constant> constant = graph.ConstantOf(value);
  return constant ? graph.AddConstant(constant->As(type))
                  : graph.AddOnWeights(AliasSpec{type}, {value});
}

Value AddNumber(Scalar number, DType dtype, Rewriter& graph) {
  return graph.AddConstant(*Constant::Of(number, dtype));
}

}  // namespace tensord
