#include "server/graph/passes/channels_last.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "kernels/conv/conv.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/resize/resize.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/rewriter.h"
#include "server/graph/passes/simplify.h"

namespace tensord {
namespace {

Dims Iota(size_t count) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Dims Inverse(DimsView perm) {
  Dims inverse(perm.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = axis;
  return inverse;
}

Dims ChannelsToFront(int rank) {
  Dims perm = Iota(rank);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return perm;
}

// Whether `value` is a transpose of its own channels-last form. Axes of length
// 1 may come from anywhere.
bool ComesFromChannelsLast(Value value, const Rewriter& graph) {
  const auto transpose = graph.ProducerOf<TransposeSpec>(value);
  const TensorType type = graph.type(value);
  if (!transpose || type.rank() < 3) return false;
  const Dims perm = Permutation(transpose->spec, type.rank());
  Dims sources;
  for (const int64_t axis : Inverse(ChannelsToFront(type.rank()))) {
    if (type.shape[axis] > 1) sources.push_back(perm[axis]);
  }
  return std::ranges::is_sorted(sources);
}

// `value` may have fewer axes, as one that is broadcast does.
Value MoveChannelsLast(Value value, int rank, Rewriter& graph) {
  TensorType type = graph.type(value);
  if (type.elements() == 1 && type.rank() < rank) return value;
  type.shape.insert(type.shape.begin(), rank - type.rank(), 1);
  return graph.AddOnWeights(TransposeSpec{Inverse(ChannelsToFront(rank))},
                            {graph.AddOnWeights(AliasSpec{type}, {value})});
}

std::optional<Value> WorkChannelsLast(const Rewriter::Candidate& node,
                                      Rewriter& graph) {
  const bool is_map = node.operation.As<ElementwiseSpec>() != nullptr;
  const auto leader = std::ranges::find_if(node.inputs, [&](Value input) {
    return ComesFromChannelsLast(input, graph) &&
           (!is_map || graph.type(input).shape == node.result.shape);
  });
  if (leader == node.inputs.end()) return std::nullopt;
  const TensorType input = graph.type(*leader);
  const Dims to_front = ChannelsToFront(input.rank());
  const std::optional<Operation> early =
      is_map ? node.operation : node.operation.BeforeTranspose(to_front, input);
  if (!early) return std::nullopt;
  Values inputs = node.inputs;
  for (Value& value : inputs) {
    value = MoveChannelsLast(value, input.rank(), graph);
  }
  const Value result = graph.AddAsItIs(*early, std::move(inputs));
  return graph.Add(AliasSpec{node.result},
                   {graph.Add(TransposeSpec{to_front}, {result})});
}

// The strides that give `shape` the elements of a strided tensor, in order.
// There are none if it merges axes that are not adjacent in memory.
std::optional<Dims> Restride(DimsView lengths, DimsView strides,
                             DimsView shape) {
  Dims result(shape.size());
  size_t axis = lengths.size();
  int64_t length = 1, stride = 0;  // What is left of the axes taken so far.
  for (size_t i = shape.size(); i-- > 0;) {
    while (length % shape[i] != 0) {
      if (lengths[--axis] == 1) continue;
      if (length == 1) stride = strides[axis];
      if (strides[axis] != stride * length) return std::nullopt;
      length *= lengths[axis];
    }
    result[i] = stride;
    stride *= shape[i];
    length /= shape[i];
  }
  return result;
}

// This carries a transpose into a shuffle of channels, or a flattening of
// pixels into tokens, where it merges with another.
std::optional<Value> ReshapeBeforeTranspose(const Rewriter::Candidate& node,
                                            Rewriter& graph) {
  const auto transpose = graph.ProducerOf<TransposeSpec>(node.inputs[0]);
  if (!node.operation.As<AliasSpec>() || !transpose) return std::nullopt;
  const TensorType input = graph.type(node.inputs[0]);
  const Dims dense = DenseStrides(graph.type(transpose->inputs[0]).shape);
  Dims strides = Permutation(transpose->spec, input.rank());
  for (int64_t& axis : strides) axis = dense[axis];
  const std::optional<Dims> restrided =
      Restride(input.shape, strides, node.result.shape);
  if (!restrided) return std::nullopt;

  Dims order = Iota(restrided->size());
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return (*restrided)[axis]; });
  TensorType source = node.result;
  for (size_t i = 0; i < order.size(); ++i) {
    source.shape[i] = node.result.shape[order[i]];
  }
  return graph.Add(TransposeSpec{Inverse(order)},
                   {graph.Add(AliasSpec{source}, transpose->inputs)});
}

// A transpose that met no convolution is cheaper before an enlargement, as at
// the end of a segmentation network.
std::optional<Value> TransposeBeforeGrowing(const Rewriter::Candidate& node,
                                            Rewriter& graph) {
  const auto* transpose = node.operation.As<TransposeSpec>();
  const auto resize = graph.ProducerOf<ResizeSpec>(node.inputs[0]);
  if (transpose == nullptr || !resize || resize->shared) return std::nullopt;
  const TensorType small = graph.type(resize->inputs[0]);
  ResizeSpec late = resize->spec;
  if (small.elements() >= node.result.elements() ||
      !HoistOverTranspose(late, Inverse(Permutation(*transpose, small.rank())),
                          small)) {
    return std::nullopt;
  }
  return graph.Add(late, {graph.Add(*transpose, resize->inputs)});
}

}  // namespace

Graph KeepChannelsLast(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) {
        return node.operation.As<ConvSpec>() != nullptr;
      })) {
    return graph;
  }
  graph = Rewriter::Apply({Tidy, ReshapeBeforeTranspose, WorkChannelsLast},
                          std::move(graph));
  return Rewriter::Apply({Tidy, TransposeBeforeGrowing}, std::move(graph));
}

}  // namespace tensord
