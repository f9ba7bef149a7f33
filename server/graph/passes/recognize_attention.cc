#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include "kernels/attention/attention.h"
#include "kernels/matmul/matmul.h"
#include "kernels/softmax/softmax.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/formula.h"
#include "server/graph/passes/recognize.h"

namespace tensord {
namespace {

// Steps back over a reshape that leaves the matrices as they are.
bool SkipReshape(Value& value, const Rewriter& graph) {
  const auto alias = graph.ProducerOf<AliasSpec>(value);
  if (!alias) return false;
  const Dims before = graph.type(alias->inputs[0]).shape;
  if (before.size() < 2 || !std::equal(before.end() - 2, before.end(),
                                       alias->spec.type.shape.end() - 2)) {
    return false;
  }
  value = alias->inputs[0];
  return true;
}

// Steps back over `where(x != x, 0, x)`.
bool SkipNanGuard(Value& value, const Rewriter& graph) {
  const auto select = OperandsOf(ElementOp::kSelect, value, graph);
  if (!select || NumberOf((*select)[1], graph) != 0) return false;
  const Value x = (*select)[2];
  if (OperandsOf(ElementOp::kNotEqual, (*select)[0], graph) != Values{x, x} ||
      graph.type(x).shape != graph.type(value).shape) {
    return false;
  }
  value = x;
  return true;
}

// Goes back from a softmax to the product that it weighs.
class ScoreTrail {
 public:
  ScoreTrail(Value scores, Rewriter& graph)
      : graph_(graph), value_(scores), shape_(graph.type(scores).shape) {}

  // The product's factors.
  std::optional<Values> Follow() {
    constexpr int kMaxSteps = 8;
    for (int step = 0; step < kMaxSteps; ++step) {
      if (const auto product = graph_.ProducerOf<MatMulSpec>(value_)) {
        if (product->shared) break;
        Values factors = product->inputs;
        for (Value& factor : factors) SkipScale(factor);
        return factors;
      }
      if (!SkipReshape(value_, graph_) && !SkipScale(value_) && !SkipBias())
        break;
    }
    return std::nullopt;
  }

  double scale() const { return scale_; }
  bool has_mask() const {
    return std::ranges::any_of(
        terms_, [](const Values& term) { return term.size() == 3; });
  }

  // What the biases and masks make of scores of 0.
  std::optional<Value> AddBias() {
    std::optional<Value> bias;
    for (Values term : std::views::reverse(terms_)) {
      if (term.size() == 1) {
        bias =
            bias ? AddMap(ElementOp::kAdd, {*bias, term[0]}, graph_) : term[0];
        continue;
      }
      *std::ranges::find(term, kScores) =
          bias ? *bias : AddNumber(0.0, DType::kFloat32, graph_);
      bias = AddMap(ElementOp::kSelect, term, graph_);
    }
    return bias;
  }

  // Of the scores where they met the bias.
  const Dims& shape() const { return shape_; }

 private:
  bool SkipScale(Value& value) {
    const auto multiple = AsMultiple(value, graph_);
    if (!multiple) return false;
    value = multiple->first;
    scale_ *= multiple->second;
    return true;
  }

  bool SkipBias() {
    const Dims shape = graph_.type(value_).shape;
    if (scale_ != 1 || (!terms_.empty() && shape != shape_)) return false;
    if (const auto sum = OperandsOf(ElementOp::kAdd, value_, graph_)) {
      const int side = graph_.type((*sum)[0]).shape == shape ? 0 : 1;
      value_ = (*sum)[side];
      terms_.push_back({(*sum)[1 - side]});
    } else if (auto select = OperandsOf(ElementOp::kSelect, value_, graph_)) {
      const auto is_low = [&](int i) {
        return NumberOf((*select)[i], graph_).value_or(0) < AttentionSpec::kLow;
      };
      if (is_low(1) == is_low(2)) return false;
      value_ = std::exchange((*select)[is_low(1) ? 2 : 1], kScores);
      terms_.push_back(*std::move(select));
    } else {
      return false;
    }
    shape_ = shape;
    return graph_.type(value_).shape == shape;
  }

  Rewriter& graph_;
  Value value_;
  Dims shape_;
  double scale_ = 1;

  // Last first: a bias, or the operands of a select.
  static constexpr Value kScores = -1;
  std::vector<Values> terms_;
};

}  // namespace

std::optional<Value> RecognizeAttention(const Rewriter::Candidate& node,
                                        Rewriter& graph) {
  if (!node.operation.As<MatMulSpec>() ||
      node.result.dtype != DType::kFloat32) {
    return std::nullopt;
  }
  Value weights = node.inputs[0];
  SkipReshape(weights, graph);
  const bool zero_nan = SkipNanGuard(weights, graph);
  const auto softmax = graph.ProducerOf<SoftmaxSpec>(weights);
  if (!softmax || softmax->spec.log ||
      (softmax->spec.axis + 1) % graph.type(weights).rank() != 0) {
    return std::nullopt;
  }
  ScoreTrail trail(softmax->inputs[0], graph);
  std::optional<Values> inputs = trail.Follow();
  const AttentionSpec attention{static_cast<float>(trail.scale()), zero_nan,
                                trail.has_mask()};
  if (!inputs || !std::isnormal(attention.scale)) return std::nullopt;
  inputs->push_back(node.inputs[1]);
  Dims shape = trail.shape();
  shape.back() = node.result.shape.back();
  if (Product(shape) != node.result.elements()) return std::nullopt;
  for (Value& input : *inputs) {
    const TensorType type = graph.type(input);
    std::copy(type.shape.end() - 2, type.shape.end(), shape.end() - 2);
    // Heads that share a matrix are left as they are.
    if (type.elements() == 0 || type.elements() != Product(shape))
      return std::nullopt;
    input = AddReshape(input, shape, graph);
  }
  if (const std::optional<Value> bias = trail.AddBias())
    inputs->push_back(*bias);
  return AddReshape(graph.Add(attention, *inputs), node.result.shape, graph);
}

}  // namespace tensord
