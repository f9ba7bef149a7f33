#include "server/graph/passes/weight_expressions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace tensord {
namespace {

// For each value: whether it is a weight, or a node can derive it from weights
// and other constants.
std::vector<bool> FindDerivedWeights(const Graph& graph) {
  std::vector<bool> derived;
  derived.reserve(graph.tensors.size());
  for (const auto& [type, constant] : graph.tensors) {
    derived.push_back(constant && constant->is_weight());
  }
  const auto is_derived = [&](Value value) -> bool { return derived[value]; };
  const auto is_known = [&](Value value) {
    return derived[value] || graph.tensors[value].constant;
  };
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, is_derived) ||
        !std::ranges::all_of(node.inputs, is_known)) {
      continue;
    }
    int64_t read = 0;
    for (const Value input : node.inputs) read += graph.type(input).elements();
    if (graph.type(node.outputs[0]).elements() > read) continue;
    for (const Value output : node.outputs) derived[output] = true;
  }
  return derived;
}

}  // namespace

std::vector<WeightExpression> FindWeightExpressions(const Graph& graph) {
  const std::vector<bool> derived = FindDerivedWeights(graph);
  const std::vector<int> readers = graph.CountReaders();

  // From the end, so that a node meets the expression of its one reader.
  std::vector<WeightExpression> expressions;
  absl::flat_hash_map<Value, size_t> read_by;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const Value output = node.outputs[0];
    if (!derived[output]) continue;
    const bool joins = node.outputs.size() == 1 && readers[output] == 1 &&
                       read_by.contains(output);
    if (!joins) expressions.emplace_back();
    const size_t index = joins ? read_by[output] : expressions.size() - 1;
    expressions[index].push_back(&node);
    for (const Value input : node.inputs) read_by[input] = index;
  }
  std::ranges::reverse(expressions);
  for (WeightExpression& nodes : expressions) std::ranges::reverse(nodes);
  return expressions;
}

Graph Extract(const Graph& graph, const WeightExpression& expression) {
  Graph part;
  absl::flat_hash_map<Value, Value> renamed;
  for (const Node* original : expression) {
    Node& node = part.nodes.emplace_back(*original);
    for (Value& input : node.inputs) {
      if (!renamed.contains(input)) {
        renamed[input] = part.AddConstant(*graph.tensors[input].constant);
      }
      input = renamed[input];
    }
    for (Value& output : node.outputs) {
      const Value fresh = part.AddTensor(graph.type(output));
      renamed[std::exchange(output, fresh)] = fresh;
    }
    if (node.origins.empty()) continue;
    part.contexts.push_back(graph.contexts[node.origins.back()]);
    node.origins = {static_cast<int>(part.contexts.size() - 1)};
  }
  part.outputs = part.nodes.back().outputs;
  return part;
}

}  // namespace tensord
