#include "server/graph/passes/invert.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "kernels/copy/concat.h"
#include "kernels/copy/view.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/matmul/pack.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/alias.h"

namespace tensord {
namespace {

TransposeSpec InverseOf(const TransposeSpec& transpose, int rank) {
  const Dims perm = Permutation(transpose, rank);
  TransposeSpec inverse{Dims(rank)};
  for (int axis = 0; axis < rank; ++axis) inverse.perm[perm[axis]] = axis;
  return inverse;
}

ViewSpec InverseOf(const ConcatSpec& concat, TensorTypes inputs, size_t input,
                   const TensorType& result) {
  const int axis = *ResolveAxis("axis", concat.axis, result.rank());
  ViewSpec slice{inputs[input].shape, DenseStrides(result.shape)};
  for (const TensorType& before : inputs.first(input)) {
    slice.offset += before.shape[axis] * slice.strides[axis];
  }
  return slice;
}

bool WidensFloat(const ElementwiseSpec& map, TensorTypes inputs) {
  const DType from = inputs[0].dtype;
  return inputs.size() == 1 && map.program.size() == 1 &&
         map.program[0].op == ElementOp::kCast &&
         map.program[0].to == DType::kFloat32 &&
         (from == DType::kFloat16 || from == DType::kBfloat16);
}

// The operation that gives one of a node's inputs from its result.
std::optional<Operation> Undo(const Graph& graph, const Node& node,
                              size_t input) {
  const std::vector<TensorType> inputs = graph.types(node.inputs);
  const Operation& operation = node.operation;
  if (operation.As<AliasSpec>()) return AliasSpec{inputs[0]};
  if (operation.As<PackSpec>()) return UnpackSpec{inputs[0].shape};
  if (const auto* transpose = operation.As<TransposeSpec>()) {
    return InverseOf(*transpose, inputs[0].rank());
  }
  if (const auto* concat = operation.As<ConcatSpec>()) {
    return InverseOf(*concat, inputs, input, graph.type(node.outputs[0]));
  }
  if (const auto* map = operation.As<ElementwiseSpec>();
      map != nullptr && WidensFloat(*map, inputs)) {
    return ElementwiseSpec{{{ElementOp::kCast, {0}, inputs[0].dtype}}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Graph> Invert(const Graph& expression, Value source,
                            const Constant& result) {
  // The nodes form a tree, so one path leads from each to the root.
  std::vector<Operation> undoing;
  for (const Node& node : expression.nodes) {
    const size_t input =
        std::ranges::find(node.inputs, source) - node.inputs.begin();
    if (input == node.inputs.size()) continue;
    std::optional<Operation> step = Undo(expression, node, input);
    if (!step) return std::nullopt;
    undoing.push_back(*std::move(step));
    source = node.outputs[0];
  }

  Graph inverse;
  Value value = inverse.AddConstant(result);
  for (Operation& step : std::views::reverse(undoing)) {
    const Value input = value;
    value = inverse.AddTensor(step.InferFor({inverse.type(input)})->outputs[0]);
    inverse.nodes.push_back({std::move(step), {input}, {value}});
  }
  inverse.outputs = {value};
  return inverse;
}

}  // namespace tensord
