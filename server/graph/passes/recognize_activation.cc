#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "server/graph/passes/formula.h"
#include "server/graph/passes/recognize.h"

namespace tensord {
namespace {

// Coefficients, from that of x^0.
using Cubic = std::array<double, 4>;

// Formulas that are any deeper are not the ones that we look for.
constexpr int kMaxFormulaDepth = 5;

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      if (i + j < 4) {
        product[i + j] += a[i] * b[j];
      } else if (a[i] * b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return product;
}

// `value` as a polynomial in `x`.
std::optional<Cubic> CubicIn(Value x, Value value, const Rewriter& graph,
                             int depth = kMaxFormulaDepth) {
  using enum ElementOp;
  if (value == x) return Cubic{0, 1};
  if (const auto number = NumberOf(value, graph)) return Cubic{*number};
  for (const ElementOp op : {kAdd, kMul, kDiv, kPow}) {
    const std::optional<Values> operands = OperandsOf(op, value, graph);
    if (!operands || depth == 0) continue;
    std::optional<Cubic> a = CubicIn(x, (*operands)[0], graph, depth - 1);
    const auto b = a ? CubicIn(x, (*operands)[1], graph, depth - 1) : a;
    if (!b) break;
    if (op == kMul) return Times(*a, *b);
    if (op == kDiv && *b == Cubic{(*b)[0]}) return Times(*a, {1 / (*b)[0]});
    if (op == kPow && *a == Cubic{0, 1} && *b == Cubic{3})
      return Cubic{0, 0, 0, 1};
    if (op != kAdd) break;
    for (int i = 0; i < 4; ++i) (*a)[i] += (*b)[i];
    return a;
  }
  return std::nullopt;
}

// Files round their constants to FLOAT32.
bool IsNear(double got, double want) {
  return std::isfinite(want) && std::abs(got - want) <= 3e-7 * std::abs(want);
}

bool IsNear(const std::optional<Cubic>& got, const Cubic& want) {
  return got && std::ranges::equal(*got, want, [](double a, double b) {
           return IsNear(a, b);
         });
}

// The other operand of `op`, if one is `number`.
std::optional<Value> Without(ElementOp op, double number, Value value,
                             const Rewriter& graph) {
  const std::optional<Values> operands = OperandsOf(op, value, graph);
  for (int side = 0; operands && side < 2; ++side) {
    if (IsNear(NumberOf((*operands)[side], graph).value_or(NAN), number)) {
      return (*operands)[1 - side];
    }
  }
  return std::nullopt;
}

// The activation that is coefficient * x * gate.
std::optional<ElementOp> FindActivation(double coefficient, Value x, Value gate,
                                        const Rewriter& graph) {
  using enum ElementOp;
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto is = [&](ElementOp op, Value value, const Cubic& argument) {
    const std::optional<Values> operands = OperandsOf(op, value, graph);
    return operands && IsNear(CubicIn(x, (*operands)[0], graph), argument);
  };
  if (coefficient == 1 && is(kSigmoid, gate, {0, 1})) return kSilu;
  if (const auto odd = Without(kAdd, 1, gate, graph);
      odd && coefficient == 0.5) {
    constexpr double kSlope = sqrt2 * inv_sqrtpi;
    if (is(kErf, *odd, {0, 1 / sqrt2})) return kGelu;
    if (is(kTanh, *odd, {0, kSlope, 0, 0.044715 * kSlope})) return kGeluTanh;
  }
  const auto floored = Without(kMin, 1 / coefficient, gate, graph);
  const auto ramp = floored ? Without(kMax, 0, *floored, graph) : floored;
  if (ramp && coefficient > 0 &&
      IsNear(CubicIn(x, *ramp, graph),
             {0.5 / coefficient, 1 / (6 * coefficient)})) {
    return kHardSwish;
  }
  return std::nullopt;
}

struct Factors {
  // Takes apart the products that nothing else reads.
  void Add(Value value, const Rewriter& graph, int depth = kMaxFormulaDepth) {
    const auto map = graph.ProducerOf<ElementwiseSpec>(value);
    const bool opens = map && !map->shared && depth > 0;
    if (const auto number = NumberOf(value, graph)) {
      coefficient *= *number;
    } else if (const auto multiple = AsMultiple(value, graph);
               multiple && opens) {
      coefficient *= multiple->second;
      Add(multiple->first, graph, depth - 1);
    } else if (const auto parts = OperandsOf(ElementOp::kMul, value, graph);
               parts && opens) {
      for (const Value part : *parts) Add(part, graph, depth - 1);
    } else {
      values.push_back(value);
    }
  }

  double coefficient = 1;
  Values values;
};

}  // namespace

std::optional<Value> RecognizeActivation(const Rewriter::Candidate& node,
                                         Rewriter& graph) {
  if (node.result.dtype != DType::kFloat32) return std::nullopt;
  Factors factors;
  if (const auto product = OperandsOf(ElementOp::kMul, node)) {
    for (const Value factor : *product) factors.Add(factor, graph);
  } else if (const auto quotient = OperandsOf(ElementOp::kDiv, node)) {
    factors.coefficient /= NumberOf((*quotient)[1], graph).value_or(NAN);
    factors.Add((*quotient)[0], graph);
  }
  for (int side = 0; factors.values.size() == 2 && side < 2; ++side) {
    const Value x = factors.values[side];
    const std::optional<ElementOp> op =
        FindActivation(factors.coefficient, x, factors.values[1 - side], graph);
    if (op && graph.type(x).shape == node.result.shape)
      return AddMap(*op, {x}, graph);
  }
  return std::nullopt;
}

}  // namespace tensord
