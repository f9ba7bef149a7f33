// Applies rules that replace a node with cheaper ones.

#ifndef TENSORD_SERVER_GRAPH_PASSES_REWRITER_H_
#define TENSORD_SERVER_GRAPH_PASSES_REWRITER_H_

#include <deque>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "server/graph/ir/graph.h"

namespace tensord {

// Copies a graph node by node, offering each to the rules first. A rule looks
// back at the nodes that the inputs come from; whatever it leaves unread is
// dropped at the end.
class Rewriter {
 public:
  // A node with one output, about to be added. None of its tensors is empty.
  struct Candidate {
    Operation operation;
    Values inputs;
    TensorType result;
  };

  // Gives a value of the candidate's type to use in its place, or nothing.
  using Rule = std::optional<Value> (*)(const Candidate&, Rewriter&);

  static Graph Apply(absl::Span<const Rule> rules, Graph graph);

  // The operation must be valid for `inputs`. The rules apply to it in turn.
  Value Add(Operation operation, Values inputs);

  // The same, but no rule applies.
  Value AddAsItIs(Operation operation, Values inputs);

  // As Add(), for an operation that follows from its inputs' types alone. If
  // those are weights, it is computed once for all requests.
  Value AddOnWeights(Operation operation, Values inputs);

  Value AddConstant(Constant constant);

  TensorType type(Value value) const { return graph_.type(value); }

  // Nothing unless the elements are known already.
  std::optional<Constant> ConstantOf(Value value) const {
    return graph_.tensors[value].constant;
  }

  // How a value is computed from another.
  template <OperationSpec Spec>
  struct Producer {
    const Spec& spec;
    const Values& inputs;
    bool shared;  // Whether anything but the candidate reads the value.
  };

  // Nothing unless a node of this kind computes `value`.
  template <OperationSpec Spec>
  std::optional<Producer<Spec>> ProducerOf(Value value) const {
    const Node* node = uses_[value].producer;
    const Spec* spec = node == nullptr ? nullptr : node->operation.As<Spec>();
    if (spec == nullptr) return std::nullopt;
    return Producer<Spec>{*spec, node->inputs, uses_[value].readers > 1};
  }

 private:
  struct Use {
    const Node* producer = nullptr;
    int readers = 1;
  };

  Rewriter(absl::Span<const Rule> rules, Graph& graph)
      : rules_(rules), graph_(graph) {}

  void Run();
  Value Append(Operation operation, Values inputs, TensorType result);
  std::optional<Value> Replace(const Candidate& candidate);
  void PassOnOrigins(const Node& replaced, size_t first_new);

  absl::Span<const Rule> rules_;
  Graph& graph_;
  std::deque<Node> nodes_;
  std::vector<Use> uses_;
  int depth_ = 0;
  bool on_weights_ = false;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_REWRITER_H_
