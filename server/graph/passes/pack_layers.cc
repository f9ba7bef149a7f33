#include "server/graph/passes/pack_layers.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/copy/view.h"
#include "kernels/linear/linear.h"
#include "kernels/linear/method.h"
#include "kernels/matmul/matmul.h"
#include "kernels/pad/pad.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/byte_factor.h"
#include "server/graph/passes/byte_layer.h"
#include "server/graph/passes/formula.h"
#include "server/graph/passes/rewriter.h"
#include "server/graph/passes/simplify.h"

namespace tensord {
namespace {

Value AddInFloat32(const Rewriter::Candidate& node, Rewriter& graph) {
  Values inputs = node.inputs;
  for (Value& input : inputs) input = AddCast(input, DType::kFloat32, graph);
  return AddCast(graph.Add(node.operation, inputs), node.result.dtype, graph);
}

bool HasPanels(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kInt32;
}

std::optional<Value> MultiplyInFloat32(const Rewriter::Candidate& node,
                                       Rewriter& graph) {
  const DType dtype = node.result.dtype;
  if (!IsFloat(dtype) || Width(dtype) != 2 ||
      !(node.operation.As<ConvSpec>() || node.operation.As<MatMulSpec>())) {
    return std::nullopt;
  }
  return AddInFloat32(node, graph);
}

std::optional<Value> FoldPadIntoConv(const Rewriter::Candidate& node,
                                     Rewriter& graph) {
  const auto* conv = node.operation.As<ConvSpec>();
  const auto pad = graph.ProducerOf<PadSpec>(node.inputs[0]);
  if (conv == nullptr || !pad || pad->spec.mode != PadMode::kConstant ||
      (pad->spec.value && ToDouble(*pad->spec.value) != 0) ||
      graph.type(node.inputs[0]).quantization) {
    return std::nullopt;
  }
  const PadSpec amounts = OnEveryAxis(pad->spec, node.result.rank());
  ConvSpec folded = *conv;
  for (const auto& [all, pads] : {std::pair(&amounts.begin, &folded.pads_begin),
                                  std::pair(&amounts.end, &folded.pads_end)}) {
    if (all->front() != 0 || all->back() != 0 || std::ranges::min(*all) < 0) {
      return std::nullopt;
    }
    for (size_t i = 0; i < pads->size(); ++i) (*pads)[i] += (*all)[i + 1];
  }
  const Values inputs = {pad->inputs[0], node.inputs[1]};
  if (!InferTypes(folded, {graph.type(inputs[0]), graph.type(inputs[1])})
           .ok()) {
    return std::nullopt;
  }
  return graph.Add(folded, inputs);
}

Value AddPackedLayer(LinearSpec layer, Value input, Value filter,
                     Rewriter& graph) {
  if (const auto bytes = AddByteLayer(layer, input, filter, graph))
    return *bytes;
  const TensorType type = graph.type(input);
  if (type.dtype == DType::kFloat32 &&
      linear::RepaysWinograd({layer.conv, type.shape, layer.filter})) {
    layer.method = LinearSpec::Method::kWinograd;
  }
  return graph.Add(layer, {input, AddPacked(layer, filter, graph)});
}

// Each channel `times` in a row.
Value RepeatChannels(Value value, int64_t times, Rewriter& graph) {
  TensorType type = graph.type(value);
  const ViewSpec repeat{{type.elements(), times}, {1, 0}};
  type.shape.back() *= times;
  return graph.Add(AliasSpec{type}, {graph.Add(repeat, {value})});
}

std::optional<Value> PackConv(const Rewriter::Candidate& node,
                              Rewriter& graph) {
  const auto* conv = node.operation.As<ConvSpec>();
  if (conv == nullptr || !HasPanels(node.result.dtype)) {
    return std::nullopt;
  }
  const Value input = node.inputs[0], filter = node.inputs[1];
  LinearSpec layer{.conv = *conv,
                   .filter = graph.type(filter).shape,
                   .shape = node.result.shape};
  // With more outputs for each channel, they fill a vector by themselves.
  constexpr int64_t kMaxMultiplier = 8;
  const int64_t multiplier = layer.filter.back() / conv->groups;
  if (conv->groups == 1 || layer.filter.end()[-2] > 1 ||
      multiplier > kMaxMultiplier) {
    return AddPackedLayer(layer, input, filter, graph);
  }
  if (node.result.dtype == DType::kInt32) {
    // FLOAT32 holds a sum of so many products of bytes exactly.
    constexpr int64_t kExactTaps = 258;
    const auto is_bytes = [&](Value factor) {
      const auto found = FindByteFactor(factor, graph);
      return found && !found->scale;
    };
    return Product(layer.filter) / layer.filter.back() <= kExactTaps &&
                   is_bytes(input) && is_bytes(filter)
               ? AddInFloat32(node, graph)
               : AddPackedLayer(layer, input, filter, graph);
  }
  layer.method = LinearSpec::Method::kDepthwise;
  layer.conv.groups *= multiplier;
  return graph.Add(std::move(layer),
                   {RepeatChannels(input, multiplier, graph), filter});
}

std::optional<Value> PackMatMul(const Rewriter::Candidate& node,
                                Rewriter& graph) {
  if (!node.operation.As<MatMulSpec>() || !HasPanels(node.result.dtype)) {
    return std::nullopt;
  }
  const TensorType left = graph.type(node.inputs[0]);
  const int64_t depth = left.shape.back(), columns = node.result.shape.back();
  if (graph.type(node.inputs[1]).elements() != depth * columns) {
    return std::nullopt;
  }
  const Value rows =
      graph.Add(AliasSpec{{left.dtype, {left.elements() / depth, depth}}},
                {node.inputs[0]});
  return AddPackedLayer(
      {.filter = {depth, columns}, .shape = node.result.shape}, rows,
      node.inputs[1], graph);
}

}  // namespace

Graph PackLayers(Graph graph) {
  return Rewriter::Apply(
      {Tidy, FoldPadIntoConv, MultiplyInFloat32, PackConv, PackMatMul},
      std::move(graph));
}

}  // namespace tensord
