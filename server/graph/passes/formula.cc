#include "server/graph/passes/formula.h"

#include <utility>

#include "server/graph/ir/alias.h"

namespace tensord {
namespace {

std::optional<Values> OperandsIn(ElementOp op, const ElementwiseSpec& spec,
                                 const Values& inputs) {
  if (spec.program.size() != 1 || spec.program[0].op != op) return std::nullopt;
  Values operands;
  for (const int operand : spec.program[0].operands) {
    operands.push_back(inputs[operand]);
  }
  return operands;
}

}  // namespace

std::optional<Values> OperandsOf(ElementOp op, Value value,
                                 const Rewriter& graph) {
  const auto map = graph.ProducerOf<ElementwiseSpec>(value);
  return map ? OperandsIn(op, map->spec, map->inputs) : std::nullopt;
}

std::optional<Values> OperandsOf(ElementOp op,
                                 const Rewriter::Candidate& node) {
  const auto* map = node.operation.As<ElementwiseSpec>();
  return map ? OperandsIn(op, *map, node.inputs) : std::nullopt;
}

std::optional<double> NumberOf(Value value, const Rewriter& graph) {
  const std::optional<Constant> constant = graph.ConstantOf(value);
  if (!constant || constant->type().elements() != 1) return std::nullopt;
  return ToDouble((*constant)[0]);
}

std::optional<std::pair<Value, double>> AsMultiple(Value value,
                                                   const Rewriter& graph) {
  const auto product = OperandsOf(ElementOp::kMul, value, graph);
  const auto operands =
      product ? product : OperandsOf(ElementOp::kDiv, value, graph);
  for (int side = 0; operands && side < (product ? 2 : 1); ++side) {
    const std::optional<double> number = NumberOf((*operands)[1 - side], graph);
    if (number &&
        graph.type((*operands)[side]).shape == graph.type(value).shape) {
      return std::pair((*operands)[side], product ? *number : 1 / *number);
    }
  }
  return std::nullopt;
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
