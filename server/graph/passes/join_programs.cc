#include "server/graph/passes/join_programs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/elementwise/elementwise.h"

namespace tensord {
namespace {

bool IsProgram(const Node& node) {
  return node.operation.As<ElementwiseSpec>() != nullptr;
}

int IndexOf(Value value, const Values& values) {
  return static_cast<int>(std::ranges::find(values, value) - values.begin());
}

// One node for `nodes`, which are in order. It reads each input once.
Node Join(absl::Span<const Node* const> nodes) {
  Values inputs, results;
  Origins origins;
  for (const Node* node : nodes) {
    Merge(node->origins, origins);
    for (const Value input : node->inputs) {
      if (IndexOf(input, results) == results.size() &&
          IndexOf(input, inputs) == inputs.size()) {
        inputs.push_back(input);
      }
    }
    results.push_back(node->outputs[0]);
  }

  ElementwiseSpec joined;
  Values operands = inputs;  // An instruction within a node has no value.
  for (const Node* node : nodes) {
    const int count = static_cast<int>(node->inputs.size());
    const int shift = static_cast<int>(operands.size()) - count;
    for (Instruction step : node->operation.As<ElementwiseSpec>()->program) {
      for (int& operand : step.operands) {
        operand = operand < count ? IndexOf(node->inputs[operand], operands)
                                  : operand + shift;
      }
      joined.program.push_back(std::move(step));
      operands.push_back(-1);
    }
    operands.back() = node->outputs[0];
  }
  return {std::move(joined), std::move(inputs), nodes.back()->outputs,
          std::move(origins)};
}

bool IsWithinLimits(const Node& node) {
  return node.inputs.size() <= ElementwiseSpec::kMaxInputs &&
         node.operation.As<ElementwiseSpec>()->program.size() <=
             ElementwiseSpec::kMaxInstructions;
}

class Joiner {
 public:
  explicit Joiner(Graph& graph)
      : graph_(graph),
        producers_(graph.FindProducers()),
        readers_(graph.CountReaders()) {}

  // From the end, so that all the branches from a value have joined one reader
  // by the time that its turn comes.
  void Run() {
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend();
         ++node) {
      if (!IsProgram(*node) || readers_[node->outputs[0]] == 0) continue;
      Replace({&*node}, Join({&*node}), *node);
      while (JoinAnInput(*node)) {
      }
    }
  }

 private:
  bool JoinAnInput(Node& node) {
    const int64_t elements = graph_.type(node.outputs[0]).elements();
    for (const Value input : node.inputs) {
      const Node* producer = producers_[input];
      if (producer == nullptr || !IsProgram(*producer) || readers_[input] > 1 ||
          graph_.type(input).elements() != elements) {
        continue;
      }
      Node joined = Join({producer, &node});
      if (!IsWithinLimits(joined)) continue;
      Replace({producer, &node}, std::move(joined), node);
      return true;
    }
    return false;
  }

  void Replace(absl::Span<const Node* const> parts, Node joined, Node& node) {
    for (const Node* part : parts) {
      for (const Value input : part->inputs) --readers_[input];
    }
    for (const Value input : joined.inputs) ++readers_[input];
    node = std::move(joined);
  }

  Graph& graph_;
  const std::vector<const Node*> producers_;
  std::vector<int> readers_;
};

}  // namespace

Graph JoinPrograms(Graph graph) {
  Joiner(graph).Run();
  graph.Prune();
  return graph;
}

}  // namespace tensord
