#include "server/graph/passes/byte_factor.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "kernels/elementwise/elementwise.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/formula.h"

namespace tensord {
namespace {

struct Move {
  Operation operation;
  TensorType input;
};

// Steps `value` back over reshapes and transposes, which it lists last first.
std::vector<Move> SkipMoves(Value& value, const Rewriter& graph) {
  constexpr size_t kMaxMoves = 8;
  std::vector<Move> moves;
  while (moves.size() < kMaxMoves) {
    if (const auto alias = graph.ProducerOf<AliasSpec>(value)) {
      value = alias->inputs[0];
      moves.push_back({alias->spec, graph.type(value)});
    } else if (const auto transpose = graph.ProducerOf<TransposeSpec>(value)) {
      value = transpose->inputs[0];
      moves.push_back({transpose->spec, graph.type(value)});
    } else {
      break;
    }
  }
  return moves;
}

// Whether a parameter that was broadcast to `shape` before the `moves` varies
// only along the last axis after them, which has that `length`.
bool EndsOnLastAxis(Dims parameter, const Dims& shape,
                    const std::vector<Move>& moves, int64_t length) {
  if (Product(parameter) == 1) return true;
  parameter.insert(parameter.begin(), shape.size() - parameter.size(), 1);
  const auto varying = std::ranges::find(parameter, length);
  if (varying == parameter.end() || Product(parameter) != length) return false;
  int64_t stride = DenseStrides(shape)[varying - parameter.begin()];
  for (const auto& [operation, input] : std::views::reverse(moves)) {
    const auto* transpose = operation.As<TransposeSpec>();
    if (transpose == nullptr) continue;
    const Dims strides = DenseStrides(input.shape);
    const Dims perm = Permutation(*transpose, input.rank());
    auto axis = std::ranges::find_if(perm, [&](int64_t from) {
      return strides[from] == stride && input.shape[from] == length;
    });
    if (axis == perm.end()) return false;
    for (stride = 1; ++axis != perm.end();) stride *= input.shape[*axis];
  }
  return stride == 1;
}

// Whether the zero points are symmetric, or nothing if they may not fit
// `dtype`.
std::optional<bool> CheckZeroPoints(Value value, DType dtype,
                                    const Rewriter& graph) {
  SkipMoves(value, graph);
  if (const auto cast = OperandsOf(ElementOp::kCast, value, graph)) {
    value = (*cast)[0];
  }
  const std::optional<Constant> known = graph.ConstantOf(value);
  if (!known) {
    return graph.type(value).dtype == dtype ? std::optional(false)
                                            : std::nullopt;
  }
  const double middle = dtype == DType::kUint8 ? 128 : 0;
  bool symmetric = true;
  for (int64_t i = known->type().elements(); i-- > 0;) {
    const double zero = ToDouble((*known)[i]) - middle;
    if (zero != std::clamp(std::round(zero), -128.0, 127.0))
      return std::nullopt;
    symmetric &= zero == 0;
  }
  return symmetric;
}

}  // namespace

std::optional<ByteFactor> FindByteFactor(Value factor, Rewriter& graph) {
  const int64_t length = graph.type(factor).shape.back();
  const std::vector<Move> moves = SkipMoves(factor, graph);
  const Dims shape = graph.type(factor).shape;
  const auto peel = [&](ElementOp op) -> std::optional<Value> {
    const auto operands = OperandsOf(op, factor, graph);
    if (!operands || !EndsOnLastAxis(graph.type((*operands)[1]).shape, shape,
                                     moves, length)) {
      return std::nullopt;
    }
    factor = (*operands)[0];
    return (*operands)[1];
  };
  const std::optional<Value> scale = peel(ElementOp::kMul);
  const std::optional<Value> zero_point = peel(ElementOp::kSub);
  const auto cast = OperandsOf(ElementOp::kCast, factor, graph);
  if (!cast) return std::nullopt;
  Value stored = (*cast)[0];
  const DType dtype = graph.type(stored).dtype;
  if ((dtype != DType::kUint8 && dtype != DType::kInt8) ||
      graph.type(stored).shape != shape) {
    return std::nullopt;
  }
  const std::optional<bool> symmetric =
      zero_point ? CheckZeroPoints(*zero_point, dtype, graph)
                 : dtype == DType::kInt8;
  if (!symmetric) return std::nullopt;

  stored = graph.AddOnWeights(AliasSpec{{dtype, shape}}, {stored});
  for (const auto& [operation, input] : std::views::reverse(moves)) {
    const auto* alias = operation.As<AliasSpec>();
    stored = graph.AddOnWeights(
        alias ? AliasSpec{{dtype, alias->type.shape}} : operation, {stored});
  }
  return ByteFactor{stored, zero_point, scale, *symmetric};
}

}  // namespace tensord
