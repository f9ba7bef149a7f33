#include "server/graph/passes/rewriter.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>
#include <utility>

#include "absl/algorithm/container.h"

namespace tensord {
namespace {

// Rules that move a node back along a chain stop after so many moves, which
// keeps both the stack and the time for a node bounded.
constexpr int kMaxDepth = 8;

}  // namespace

Graph Rewriter::Apply(absl::Span<const Rule> rules, Graph graph) {
  Rewriter(rules, graph).Run();
  graph.Prune();
  return graph;
}

void Rewriter::Run() {
  const std::vector<int> readers = graph_.CountReaders();
  for (const int count : readers) uses_.push_back({.readers = count});
  std::vector<Value> current(graph_.tensors.size());
  std::iota(current.begin(), current.end(), 0);

  for (Node& node : graph_.nodes) {
    for (Value& input : node.inputs) input = current[input];
    const Value output = node.outputs[0];
    const size_t first_new = nodes_.size();
    const std::optional<Value> replacement =
        node.outputs.size() == 1
            ? Replace({node.operation, node.inputs, type(output)})
            : std::nullopt;
    if (replacement) {
      PassOnOrigins(node, first_new);
      current[output] = *replacement;
      uses_[*replacement].readers += readers[output] - 1;
    } else {
      uses_[output].producer = &nodes_.emplace_back(std::move(node));
    }
  }
  for (Value& output : graph_.outputs) output = current[output];
  graph_.nodes.assign(std::move_iterator(nodes_.begin()),
                      std::move_iterator(nodes_.end()));
}

Value Rewriter::Add(Operation operation, Values inputs) {
  TensorType result = operation.InferFor(graph_.types(inputs))->outputs[0];
  if (const auto replacement = Replace({operation, inputs, result})) {
    return *replacement;
  }
  return Append(std::move(operation), std::move(inputs), std::move(result));
}

Value Rewriter::AddAsItIs(Operation operation, Values inputs) {
  TensorType result = operation.InferFor(graph_.types(inputs))->outputs[0];
  return Append(std::move(operation), std::move(inputs), std::move(result));
}

Value Rewriter::AddOnWeights(Operation operation, Values inputs) {
  const bool outer = std::exchange(on_weights_, true);
  const Value output = Add(std::move(operation), std::move(inputs));
  on_weights_ = outer;
  return output;
}

Value Rewriter::Append(Operation operation, Values inputs, TensorType result) {
  const Value output = graph_.AddTensor(std::move(result));
  nodes_.push_back({std::move(operation), std::move(inputs), {output}});
  nodes_.back().varies = !on_weights_;
  uses_.push_back({&nodes_.back()});
  return output;
}

Value Rewriter::AddConstant(Constant constant) {
  uses_.emplace_back();
  return graph_.AddConstant(std::move(constant));
}

// The new nodes do the work of the one that they replace, and of those before
// it whose results they no longer read.
void Rewriter::PassOnOrigins(const Node& replaced, size_t first_new) {
  const std::ranges::subrange added(nodes_.begin() + first_new, nodes_.end());
  Origins origins = replaced.origins;
  for (const Value input : replaced.inputs) {
    const auto reads = [&](const Node& node) {
      return absl::c_linear_search(node.inputs, input);
    };
    if (uses_[input].producer && std::ranges::none_of(added, reads)) {
      Merge(uses_[input].producer->origins, origins);
    }
  }
  for (Node& node : added) {
    node.origins = origins;
    node.varies &= replaced.varies;
  }
}

std::optional<Value> Rewriter::Replace(const Candidate& candidate) {
  const auto empty = [&](Value v) { return graph_.type(v).elements() == 0; };
  if (depth_ == kMaxDepth || candidate.result.elements() == 0 ||
      std::ranges::any_of(candidate.inputs, empty)) {
    return std::nullopt;
  }
  std::optional<Value> replacement;
  ++depth_;
  for (const Rule rule : rules_) {
    replacement = rule(candidate, *this);
    if (replacement) break;
  }
  --depth_;
  return replacement;
}

}  // namespace tensord
