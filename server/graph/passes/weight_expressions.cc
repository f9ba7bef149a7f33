#include "server/graph/passes/weight_expressions.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "kernels/matmul/pack.h"

namespace tensord {
namespace {

struct Lineage {
  bool known = false;    // It is constant, or the same for every request.
  bool weighty = false;  // And a weight is behind it.
  int64_t sources = 0;   // The elements of the constants behind it.
};

std::vector<Lineage> TraceLineages(const Graph& graph) {
  std::vector<Lineage> lineages;
  lineages.reserve(graph.tensors.size());
  for (const auto& [type, constant] : graph.tensors) {
    lineages.push_back(
        constant ? Lineage{true, constant->is_weight(), type.elements()}
                 : Lineage());
  }
  for (const Node& node : graph.nodes) {
    Lineage result{.known = !node.varies};
    for (const Value input : node.inputs) {
      result.known &= lineages[input].known;
      result.weighty |= lineages[input].weighty;
      result.sources = SaturatingAdd(result.sources, lineages[input].sources);
    }
    // Packing pads, and is worth keeping even for a small constant.
    if (node.operation.As<PackSpec>()) {
      result.weighty = true;
      result.sources = graph.type(node.outputs[0]).elements();
    }
    result.weighty &= result.known;
    for (const Value output : node.outputs) lineages[output] = result;
  }
  return lineages;
}

// A large matrix is folded before it is packed. Its source can then be released
// first, so that no more than two of the three forms are ever held.
bool EndsAtItsInput(const Graph& graph, const Node& node,
                    const std::vector<Lineage>& lineages) {
  constexpr int64_t kLargeMatrix = 1 << 20;
  if (!node.operation.As<PackSpec>()) return false;
  const Lineage& matrix = lineages[node.inputs[0]];
  const int64_t elements = graph.type(node.inputs[0]).elements();
  return matrix.weighty && kLargeMatrix <= elements &&
         elements <= matrix.sources;
}

// Layers that share their weights repeat an expression, which is stored once.
class DistinctExpressions {
 public:
  // Whether it differs from all that were added before.
  bool Add(const WeightExpression& expression) {
    bool is_new = false;
    for (const Node* node : expression) {
      std::string text = node->operation.ToString();
      for (const Value input : node->inputs) {
        const auto found = first_equal_.find(input);
        absl::StrAppend(&text, " ",
                        found == first_equal_.end() ? input : found->second);
      }
      const Value output = node->outputs[0];
      const Value first =
          by_text_.emplace(std::move(text), output).first->second;
      is_new = first == output;
      if (!is_new) first_equal_[output] = first;
    }
    return is_new;
  }

 private:
  absl::flat_hash_map<std::string, Value> by_text_;
  absl::flat_hash_map<Value, Value> first_equal_;
};

std::vector<WeightExpression> GrowTrees(const Graph& graph) {
  const std::vector<Lineage> lineages = TraceLineages(graph);
  const std::vector<int> readers = graph.CountReaders();

  // From the end, so that a node meets the expression of its one reader.
  std::vector<WeightExpression> expressions;
  absl::flat_hash_map<Value, size_t> read_by;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const Value output = node.outputs[0];
    const Lineage& lineage = lineages[output];
    const bool joins = node.outputs.size() == 1 && readers[output] == 1 &&
                       read_by.contains(output);
    if (!joins) {
      if (!lineage.weighty || graph.type(output).elements() > lineage.sources) {
        continue;
      }
      expressions.emplace_back();
    }
    const size_t index = joins ? read_by[output] : expressions.size() - 1;
    expressions[index].push_back(&node);
    if (EndsAtItsInput(graph, node, lineages)) continue;
    for (const Value input : node.inputs) read_by[input] = index;
  }
  std::ranges::reverse(expressions);
  for (WeightExpression& nodes : expressions) std::ranges::reverse(nodes);
  return expressions;
}

}  // namespace

std::vector<WeightExpression> FindWeightExpressions(const Graph& graph) {
  std::vector<bool> available;
  available.reserve(graph.tensors.size());
  const bool packs = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.operation.As<PackSpec>() != nullptr;
  });
  int64_t room = packs ? 1 << 18 : 0;  // For the padding of small layers.
  for (const auto& [type, constant] : graph.tensors) {
    available.push_back(constant.has_value());
    if (constant && constant->is_weight()) {
      room += kMaxWeightGrowth * type.elements();
    }
  }
  std::vector<WeightExpression> chosen;
  DistinctExpressions distinct;
  for (WeightExpression& expression : GrowTrees(graph)) {
    const Values& results = expression.back()->outputs;
    const int64_t elements =
        distinct.Add(expression)
            ? graph.type(results[0]).elements() * std::ssize(results)
            : 0;
    bool folds = elements <= room;
    for (const Node* node : expression) {
      for (const Value input : node->inputs) folds = folds && available[input];
      for (const Value output : node->outputs) available[output] = folds;
    }
    if (!folds) continue;
    room -= elements;
    chosen.push_back(std::move(expression));
  }
  return chosen;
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
