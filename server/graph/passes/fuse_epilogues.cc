#include "server/graph/passes/fuse_epilogues.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/linear/linear.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/rewriter.h"

namespace tensord {
namespace {

// The shape of an operand as a matrix, where `result` is one of `columns`.
std::optional<Dims> AsMatrix(Dims operand, const Dims& result,
                             int64_t columns) {
  const int64_t rows = Product(result) / columns, elements = Product(operand);
  if (elements == rows * columns) return Dims{rows, columns};
  if (elements == 1) return Dims{1, 1};
  operand.insert(operand.begin(), result.size() - operand.size(), 1);
  size_t split = result.size();
  while (Product(DimsView(result).subspan(split)) < columns) --split;
  const int64_t width = Product(DimsView(operand).subspan(split));
  Dims matrix = {elements / width, width};
  if (Product(DimsView(result).subspan(split)) != columns ||
      (matrix != Dims{rows, 1} && matrix != Dims{1, columns})) {
    return std::nullopt;
  }
  return matrix;
}

// Appends `next`, of `count` inputs, to an epilogue of `known`. Its input
// `link` is the epilogue's result so far, and the others become new operands.
void Extend(ElementwiseSpec& epilogue, int known, const ElementwiseSpec& next,
            int count, int link) {
  for (Instruction& step : epilogue.program) {
    for (int& operand : step.operands)
      operand += operand < known ? 0 : count - 1;
  }
  const int length = static_cast<int>(epilogue.program.size());
  const int first = known + count - 1 + length;  // Of the new results.
  for (Instruction step : next.program) {
    for (int& operand : step.operands) {
      if (operand >= count) {
        operand += first - count;
      } else if (operand == link) {
        operand = length == 0 ? 0 : first - 1;
      } else {
        operand += known - (operand > link);
      }
    }
    epilogue.program.push_back(std::move(step));
  }
}

std::optional<Value> JoinLayerAt(int link, const Rewriter::Candidate& node,
                                 Rewriter& graph) {
  Value sums = node.inputs[link];
  if (graph.type(sums).elements() != node.result.elements())
    return std::nullopt;
  while (const auto alias = graph.ProducerOf<AliasSpec>(sums)) {
    if (alias->shared) return std::nullopt;
    sums = alias->inputs[0];
  }
  const auto layer = graph.ProducerOf<LinearSpec>(sums);
  if (!layer || layer->shared) return std::nullopt;

  LinearSpec fused = layer->spec;
  fused.shape = node.result.shape;
  Values inputs = layer->inputs;
  const int count = static_cast<int>(node.inputs.size());
  Extend(fused.epilogue, static_cast<int>(inputs.size()) - 1,
         *node.operation.As<ElementwiseSpec>(), count, link);
  if (inputs.size() + count - 2 > ElementwiseSpec::kMaxInputs ||
      fused.epilogue.program.size() > ElementwiseSpec::kMaxInstructions) {
    return std::nullopt;
  }
  std::vector<TensorType> types;
  for (const Value input : inputs) types.push_back(graph.type(input));
  for (int i = 0; i < count; ++i) {
    if (i == link) continue;
    TensorType operand = graph.type(node.inputs[i]);
    const std::optional<Dims> matrix =
        AsMatrix(operand.shape, fused.shape, fused.filter.back());
    if (!matrix) return std::nullopt;
    operand.shape = *matrix;
    inputs.push_back(graph.Add(AliasSpec{operand}, {node.inputs[i]}));
    types.push_back(std::move(operand));
  }
  if (!InferTypes(fused, types).ok()) return std::nullopt;
  return graph.Add(std::move(fused), std::move(inputs));
}

std::optional<Value> JoinLayer(const Rewriter::Candidate& node,
                               Rewriter& graph) {
  if (node.operation.As<ElementwiseSpec>() == nullptr) return std::nullopt;
  for (int link = 0; link < std::ssize(node.inputs); ++link) {
    if (const auto fused = JoinLayerAt(link, node, graph)) return fused;
  }
  return std::nullopt;
}

}  // namespace

Graph FuseEpilogues(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) {
        return node.operation.As<LinearSpec>() != nullptr;
      })) {
    return graph;
  }
  return Rewriter::Apply({JoinLayer}, std::move(graph));
}

}  // namespace tensord
