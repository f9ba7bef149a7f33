#include "kernels/norm/layer_norm.h"
#include "kernels/reduce/reduce.h"
#include "server/graph/passes/formula.h"
#include "server/graph/passes/recognize.h"

namespace tensord {
namespace {

// What `value` is the mean of, along the last axis.
std::optional<Value> Averaged(Value value, const Rewriter& graph) {
  const auto reduce = graph.ProducerOf<ReduceSpec>(value);
  if (!reduce || reduce->spec.kind != ReduceKind::kMean ||
      !reduce->spec.keep_dims) {
    return std::nullopt;
  }
  const int rank = graph.type(value).rank();
  const auto axes = ReducedAxes(reduce->spec, rank);
  if (axes.count() != 1 || !axes[rank - 1]) return std::nullopt;
  return reduce->inputs[0];
}

// The x of `x - mean(x)`.
std::optional<Value> Centred(Value value, const Rewriter& graph) {
  const auto operands = OperandsOf(ElementOp::kSub, value, graph);
  if (!operands || Averaged((*operands)[1], graph) != (*operands)[0])
    return std::nullopt;
  return (*operands)[0];
}

std::optional<Value> Squared(Value value, const Rewriter& graph) {
  if (const auto power = OperandsOf(ElementOp::kPow, value, graph);
      power && NumberOf((*power)[1], graph) == 2) {
    return (*power)[0];
  }
  const auto product = OperandsOf(ElementOp::kMul, value, graph);
  if (!product || (*product)[0] != (*product)[1]) return std::nullopt;
  return (*product)[0];
}

std::optional<Value> Inverted(Value value, const Rewriter& graph) {
  if (const auto operands = OperandsOf(ElementOp::kReciprocal, value, graph)) {
    return (*operands)[0];
  }
  const auto quotient = OperandsOf(ElementOp::kDiv, value, graph);
  if (!quotient || NumberOf((*quotient)[0], graph) != 1) return std::nullopt;
  return (*quotient)[1];
}

// For `x / sqrt(mean(x^2) + epsilon)`.
std::optional<Value> AddNorm(Value x, Value divisor, const Dims& shape,
                             Rewriter& graph) {
  const auto root = OperandsOf(ElementOp::kSqrt, divisor, graph);
  const auto sum = root ? OperandsOf(ElementOp::kAdd, (*root)[0], graph) : root;
  if (!sum || graph.type(x).shape != shape) return std::nullopt;
  const std::optional<double> epsilon = NumberOf((*sum)[1], graph);
  const std::optional<Value> squares = Averaged((*sum)[0], graph);
  const std::optional<Value> base =
      squares ? Squared(*squares, graph) : squares;
  const std::optional<Value> source = Centred(x, graph);
  // Some exporters subtract the mean twice over.
  if (!epsilon || !base ||
      (*base != x && (!source || Centred(*base, graph) != source))) {
    return std::nullopt;
  }
  const LayerNormSpec norm{-1, *epsilon, /*rms=*/!source};
  if (!InferTypes(norm, {graph.type(x)}).ok()) return std::nullopt;
  return graph.Add(norm, {source.value_or(x)});
}

// Makes one of `operands` the next input of the other, if that is a
// normalisation of so many `inputs`.
std::optional<Value> ExtendNorm(const Values& operands, size_t inputs,
                                Rewriter& graph) {
  for (int side = 0; side < 2; ++side) {
    const auto norm = graph.ProducerOf<LayerNormSpec>(operands[side]);
    const Value other = operands[1 - side];
    if (norm && !norm->shared && norm->inputs.size() == inputs &&
        SpansOneRow(norm->spec, graph.type(operands[side]),
                    graph.type(other).shape)) {
      Values all = norm->inputs;
      all.push_back(other);
      return graph.Add(norm->spec, all);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Value> RecognizeNorm(const Rewriter::Candidate& node,
                                   Rewriter& graph) {
  if (node.result.dtype != DType::kFloat32) return std::nullopt;
  if (const auto quotient = OperandsOf(ElementOp::kDiv, node)) {
    return AddNorm((*quotient)[0], (*quotient)[1], node.result.shape, graph);
  }
  if (const auto sum = OperandsOf(ElementOp::kAdd, node))
    return ExtendNorm(*sum, 2, graph);
  const auto product = OperandsOf(ElementOp::kMul, node);
  if (!product) return std::nullopt;
  if (const std::optional<Value> divisor = Inverted((*product)[1], graph)) {
    return AddNorm((*product)[0], *divisor, node.result.shape, graph);
  }
  return ExtendNorm(*product, 1, graph);
}

}  // namespace tensord
