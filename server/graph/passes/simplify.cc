#include "server/graph/passes/simplify.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "kernels/copy/view.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/reduce/reduce.h"
#include "kernels/reduce/weighted_sum.h"
#include "kernels/resize/resize.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/fold_pad.h"
#include "server/graph/passes/rewriter.h"

namespace tensord {
namespace {

using Candidate = Rewriter::Candidate;
using Replacement = std::optional<Value>;

// Whether `view` reads consecutive elements from the first on.
bool IsDense(const ViewSpec& view) {
  const Dims dense = DenseStrides(view.shape);
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != dense[axis]) return false;
  }
  return view.offset == 0;
}

// The type that `spec` casts its one input to, if it does nothing else.
std::optional<DType> AsCast(const ElementwiseSpec& spec, const Values& inputs) {
  if (inputs.size() != 1 || spec.program.size() != 1 ||
      spec.program[0].op != ElementOp::kCast) {
    return std::nullopt;
  }
  return spec.program[0].to;
}

// Whether the output's bytes are the input's, given that there are as many.
bool KeepsBytes(const Candidate& node, const TensorType& input) {
  if (const auto* transpose = node.operation.As<TransposeSpec>()) {
    Dims moved;
    for (const int64_t axis : Permutation(*transpose, input.rank())) {
      if (input.shape[axis] > 1) moved.push_back(axis);
    }
    return std::ranges::is_sorted(moved);
  }
  if (const auto* pad = node.operation.As<PadSpec>()) {
    return std::ranges::all_of(pad->begin, [](int64_t n) { return n == 0; }) &&
           node.result.shape == input.shape;
  }
  if (const auto* view = node.operation.As<ViewSpec>()) return IsDense(*view);
  if (const auto* map = node.operation.As<ElementwiseSpec>()) {
    // A cast to BOOL makes each byte 0 or 1.
    return AsCast(*map, node.inputs) == input.dtype &&
           input.dtype != DType::kBool;
  }
  return node.operation.As<ConcatSpec>() != nullptr;
}

Replacement DropNoOp(const Candidate& node, Rewriter& graph) {
  const TensorType input = graph.type(node.inputs[0]);
  if (input.elements() != node.result.elements() || !KeepsBytes(node, input)) {
    return std::nullopt;
  }
  return graph.Add(AliasSpec{node.result}, {node.inputs[0]});
}

Replacement MergeAliases(const Candidate& node, Rewriter& graph) {
  if (node.operation.As<AliasSpec>() == nullptr) return std::nullopt;
  if (graph.type(node.inputs[0]) == node.result) return node.inputs[0];
  const auto first = graph.ProducerOf<AliasSpec>(node.inputs[0]);
  if (!first) return std::nullopt;
  return graph.Add(node.operation, first->inputs);
}

Replacement MergeTransposes(const Candidate& node, Rewriter& graph) {
  const auto* second = node.operation.As<TransposeSpec>();
  const auto first = graph.ProducerOf<TransposeSpec>(node.inputs[0]);
  if (second == nullptr || !first) return std::nullopt;
  const Dims inner = Permutation(first->spec, node.result.rank());
  Dims perm = Permutation(*second, node.result.rank());
  for (int64_t& axis : perm) axis = inner[axis];
  return graph.Add(TransposeSpec{perm}, first->inputs);
}

Replacement ShrinkBeforeTranspose(const Candidate& node, Rewriter& graph) {
  const auto transpose = graph.ProducerOf<TransposeSpec>(node.inputs[0]);
  if (!transpose) return std::nullopt;
  const TensorType input = graph.type(node.inputs[0]);
  const auto* resize = node.operation.As<ResizeSpec>();
  if (resize ? !Shrinks(*resize, input) : !node.operation.As<ReduceSpec>()) {
    return std::nullopt;
  }
  const std::optional<Operation> early = node.operation.BeforeTranspose(
      Permutation(transpose->spec, input.rank()), input);
  if (!early) return std::nullopt;
  const Value small = graph.Add(*early, transpose->inputs);
  return graph.Add(AliasSpec{node.result},
                   {graph.Add(transpose->spec, {small})});
}

// If `value` only repeats a tensor along some axes, that tensor, with a length
// of 1 on those.
std::optional<Value> Unbroadcast(Value value, Rewriter& graph) {
  const auto view = graph.ProducerOf<ViewSpec>(value);
  if (!view) return std::nullopt;
  ViewSpec once = view->spec;
  for (size_t axis = 0; axis < once.shape.size(); ++axis) {
    if (once.strides[axis] == 0) once.shape[axis] = 1;
  }
  if (once.shape == view->spec.shape) return std::nullopt;
  return graph.Add(once, view->inputs);
}

// Repeats `value` along its axes of length 1. `shape` has the same rank.
Value Broadcast(Value value, const Dims& shape, Rewriter& graph) {
  const Dims from = graph.type(value).shape;
  ViewSpec view{shape, DenseStrides(from)};
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) view.strides[axis] = 0;
  }
  return graph.Add(view, {value});
}

Replacement MapBeforeBroadcast(const Candidate& node, Rewriter& graph) {
  if (node.operation.As<ElementwiseSpec>() == nullptr) return std::nullopt;
  Values inputs = node.inputs;
  for (Value& input : inputs) input = Unbroadcast(input, graph).value_or(input);
  if (inputs == node.inputs) return std::nullopt;
  return Broadcast(graph.Add(node.operation, inputs), node.result.shape, graph);
}

Replacement ReduceBeforeBroadcast(const Candidate& node, Rewriter& graph) {
  const auto* reduce = node.operation.As<ReduceSpec>();
  if (reduce == nullptr) return std::nullopt;
  const std::optional<Value> source = Unbroadcast(node.inputs[0], graph);
  if (!source) return std::nullopt;
  const TensorType input = graph.type(node.inputs[0]);
  const auto reduced = ReducedAxes(*reduce, input.rank());
  Dims needed = graph.type(*source).shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (reduced[axis]) needed[axis] = input.shape[axis];
  }
  if (needed == input.shape) return std::nullopt;
  const Value small = graph.Add(*reduce, {Broadcast(*source, needed, graph)});
  return Broadcast(small, node.result.shape, graph);
}

// A sum of products, of which one factor is the same all along each row.
Replacement SumWhileMultiplying(const Candidate& node, Rewriter& graph) {
  constexpr int64_t kShortestRow = 16;
  const auto* reduce = node.operation.As<ReduceSpec>();
  const auto map = graph.ProducerOf<ElementwiseSpec>(node.inputs[0]);
  if (reduce == nullptr || reduce->kind != ReduceKind::kSum || !map ||
      map->shared || node.result.dtype != DType::kFloat32 ||
      map->inputs.size() != 2 || map->spec.program.size() != 1) {
    return std::nullopt;
  }
  const Instruction& product = map->spec.program[0];
  const Dims shape = graph.type(node.inputs[0]).shape;
  const auto reduced = ReducedAxes(*reduce, static_cast<int>(shape.size()));
  if (product.op != ElementOp::kMul || reduced.count() != 1) {
    return std::nullopt;
  }
  const size_t axis = std::countr_zero(reduced.to_ulong());
  const int64_t outer = Product(DimsView(shape).first(axis));
  const int64_t inner = Product(DimsView(shape).subspan(axis + 1));
  Dims column = shape;
  std::fill(column.begin() + axis + 1, column.end(), 1);

  Value values = map->inputs[product.operands[0]];
  Value weights = map->inputs[product.operands[1]];
  if (graph.type(values).shape != shape) std::swap(values, weights);
  if (inner < kShortestRow || graph.type(values).shape != shape ||
      graph.type(weights).shape != column) {
    return std::nullopt;
  }
  const auto as = [&](Value value, const Dims& dims) {
    return graph.Add(AliasSpec{{DType::kFloat32, dims}}, {value});
  };
  return as(
      graph.Add(WeightedSumSpec{}, {as(values, {outer, shape[axis], inner}),
                                    as(weights, {outer, shape[axis]})}),
      node.result.shape);
}

Replacement ResizeBeforeCast(const Candidate& node, Rewriter& graph) {
  const auto* resize = node.operation.As<ResizeSpec>();
  const auto map = graph.ProducerOf<ElementwiseSpec>(node.inputs[0]);
  if (resize == nullptr || !map || map->shared ||
      !Shrinks(*resize, graph.type(node.inputs[0]))) {
    return std::nullopt;
  }
  const std::optional<DType> to = AsCast(map->spec, map->inputs);
  if (!to) return std::nullopt;
  if (resize->mode == ResizeMode::kNearest) {
    return graph.Add(map->spec, {graph.Add(*resize, map->inputs)});
  }
  const DType from = graph.type(map->inputs[0]).dtype;
  if (to != DType::kFloat32 || Width(from) > 2 || from == DType::kBool) {
    return std::nullopt;
  }
  ResizeSpec widening = *resize;
  widening.to_float32 = true;
  return graph.Add(widening, map->inputs);
}

Replacement FoldPadIntoPool(const Candidate& node, Rewriter& graph) {
  const auto* pool = node.operation.As<PoolSpec>();
  const auto pad = graph.ProducerOf<PadSpec>(node.inputs[0]);
  if (pool == nullptr || !pad) return std::nullopt;
  const std::optional<PoolSpec> folded =
      FoldPad(pad->spec, *pool, graph.type(pad->inputs[0]));
  if (!folded) return std::nullopt;
  return graph.Add(*folded, pad->inputs);
}

// A power of two has an exact reciprocal, so no bit of the result changes.
Replacement MultiplyByReciprocal(const Candidate& node, Rewriter& graph) {
  const auto* map = node.operation.As<ElementwiseSpec>();
  if (map == nullptr || map->program.size() != 1 || node.inputs.size() != 2 ||
      map->program[0].op != ElementOp::kDiv ||
      node.result.dtype != DType::kFloat32) {
    return std::nullopt;
  }
  const auto& operands = map->program[0].operands;
  const auto divisor = graph.ConstantOf(node.inputs[operands[1]]);
  if (!divisor || divisor->type().elements() != 1 ||
      operands[0] == operands[1]) {
    return std::nullopt;
  }
  const auto value = static_cast<float>(ToDouble((*divisor)[0]));
  int exponent;
  if (std::abs(std::frexp(value, &exponent)) != 0.5f ||
      !std::isnormal(1 / value)) {
    return std::nullopt;
  }
  const Value reciprocal = graph.AddConstant(
      Constant::Of(1.0 / value, DType::kFloat32)->As(divisor->type()));
  return graph.Add(ElementwiseSpec{{{ElementOp::kMul, {0, 1}}}},
                   {node.inputs[operands[0]], reciprocal});
}

// One constant index, as picks a sentence's first token, takes a slice. Unlike
// a gather, that needs no check as it runs, and can be tiled.
Replacement SliceAtConstantIndex(const Candidate& node, Rewriter& graph) {
  const auto* gather = node.operation.As<GatherSpec>();
  if (gather == nullptr || gather->batch_dims != 0) return std::nullopt;
  const auto indices = graph.ConstantOf(node.inputs[1]);
  if (!indices || indices->type().elements() != 1) return std::nullopt;
  const Dims shape = graph.type(node.inputs[0]).shape;
  const int axis =
      *ResolveAxis("axis", gather->axis, static_cast<int>(shape.size()));
  const auto index = static_cast<int64_t>(
      std::clamp(ToDouble((*indices)[0]), -0x1p53, 0x1p53));
  const int64_t length = shape[axis];
  if (index < -length || index >= length) return std::nullopt;
  ViewSpec slice{shape, DenseStrides(shape)};
  slice.shape[axis] = 1;
  slice.offset = (index < 0 ? index + length : index) * slice.strides[axis];
  return graph.Add(AliasSpec{node.result},
                   {graph.Add(slice, {node.inputs[0]})});
}

constexpr Rewriter::Rule kRules[] = {
    Tidy,
    FoldPadIntoPool,
    ShrinkBeforeTranspose,
    MapBeforeBroadcast,
    ReduceBeforeBroadcast,
    ResizeBeforeCast,
    SumWhileMultiplying,
    MultiplyByReciprocal,
    SliceAtConstantIndex,
};

}  // namespace

std::optional<Value> Tidy(const Candidate& node, Rewriter& graph) {
  for (const Rewriter::Rule rule : {MergeAliases, MergeTransposes, DropNoOp}) {
    if (const Replacement replacement = rule(node, graph)) return replacement;
  }
  return std::nullopt;
}

Graph Simplify(Graph graph) {
  return Rewriter::Apply(kRules, std::move(graph));
}

}  // namespace tensord
