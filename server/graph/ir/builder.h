// Builds a Graph, checking each operation and the limits as it goes.

#ifndef TENSORD_SERVER_GRAPH_IR_BUILDER_H_
#define TENSORD_SERVER_GRAPH_IR_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "server/graph/ir/graph.h"
#include "server/graph/ir/limits.h"

namespace tensord {

// Small operations on constants are evaluated at once, so arithmetic on shapes
// leaves no nodes behind; those on weights are left to the WeightStore. Errors
// start with the name of a field, for the caller to say whose it is. Not
// thread-safe.
class GraphBuilder {
 public:
  // Copies an input's elements to the address given.
  using ReadElements = std::function<absl::Status(std::byte*)>;

  explicit GraphBuilder(const Limits& limits) : limits_(limits) {}

  // Adds the graph's next input. Without `read`, Evaluate() fails with
  // FAILED_PRECONDITION for whatever depends on its elements.
  absl::StatusOr<Value> AddInput(TensorType type, ReadElements read = nullptr);

  Value AddConstant(Constant constant);

  // For a constant that the model keeps, and adds to each of its graphs.
  Value AddWeight(const Constant& constant);

  // Returns the operation's outputs, or the first of them.
  absl::StatusOr<Values> AddMultiple(Operation operation, Values inputs);
  absl::StatusOr<Value> Add(Operation operation, Values inputs);

  // The same elements in another shape. Costs nothing to run.
  absl::StatusOr<Value> Reshape(Value value, Dims shape);

  // The same stored values with other quantization, or none. Likewise free.
  absl::StatusOr<Value> SetQuantization(
      Value value, std::optional<Quantization> quantization);

  // A copy, since adding to the graph would invalidate a reference.
  TensorType type(Value value) const { return graph_.type(value); }

  // The same, for an operator that makes elements of it, as Shape does.
  TensorType EvaluateType(Value value) {
    context_varies_ |= variables_.contains(value);
    return type(value);
  }

  // Nothing unless the elements are known already.
  std::optional<Constant> ConstantOf(Value value) const {
    return graph_.tensors[value].constant;
  }

  // The elements of `value`, for amounts and axes. If they depend on an input's
  // elements, that becomes a shape input: the graph holds for those alone. If
  // only a run can give them, none does, and the error has an AwaitedValue().
  absl::StatusOr<Constant> Evaluate(Value value);

  // The positions of the inputs that have become shape inputs.
  const std::vector<int>& shape_inputs() const { return shape_inputs_; }

  // Says where what is added from now on comes from. See Graph::contexts.
  void set_context(std::string context) {
    graph_.contexts.push_back(std::move(context));
    context_varies_ = false;
  }

  Graph Finish(Values outputs) &&;

 private:
  struct Input {
    int position;
    ReadElements read;
  };

  absl::Status CheckTensor(const TensorType& type) const;
  absl::Status CheckEvaluable(const std::set<Value>& inputs,
                              const std::set<int>& nodes) const;
  absl::Status ReadShapeInput(Value value);
  bool ReadsLargeWeight(const Node& node) const;
  bool CanFold(int node) const;
  absl::Status Fold(int node);

  Limits limits_;
  Graph graph_;
  absl::flat_hash_map<Value, Input> inputs_;
  absl::flat_hash_map<Value, int> producers_;

  // What depends on an input. Once one of those has been evaluated, so may all
  // else that is added in the same context.
  absl::flat_hash_set<Value> variables_;
  bool context_varies_ = false;

  int64_t largest_weight_ = 0;  // In elements.
  std::vector<int64_t> node_work_;
  std::vector<int> shape_inputs_;
  int64_t work_ = 0;
  int64_t folded_work_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_BUILDER_H_
