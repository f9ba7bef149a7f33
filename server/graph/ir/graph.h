// The one form that native steps and model files all take: operations on
// tensors whose shapes are known.

#ifndef TENSORD_SERVER_GRAPH_IR_GRAPH_H_
#define TENSORD_SERVER_GRAPH_IR_GRAPH_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/tensor_type.h"
#include "server/graph/ir/constant.h"
#include "server/graph/ir/cut.h"
#include "server/graph/ir/operation.h"

namespace tensord {

// A tensor of a graph: an index into Graph::tensors.
using Value = int;
using Values = absl::InlinedVector<Value, 4>;

// Which nodes of a model's file an operation does the work of: indices into
// Graph::contexts, in rising order.
using Origins = absl::InlinedVector<int, 4>;

// Adds `more` to `origins`, which keep only their last kMaxOrigins.
inline constexpr size_t kMaxOrigins = 32;
void Merge(const Origins& more, Origins& origins);

struct Node {
  Operation operation;
  Values inputs;
  Values outputs;
  Origins origins;

  // Whether it depends on the inputs, be it only on their shapes.
  bool varies = false;
};

struct Graph {
  struct Tensor {
    TensorType type;
    std::optional<Constant> constant;
  };

  std::vector<Tensor> tensors;
  std::vector<Node> nodes;  // Each comes after those that it reads from.
  Values inputs;
  Values outputs;

  // Each starts the errors of one node of the file: "node 'pool' (MaxPool): ".
  std::vector<std::string> contexts;

  Cut cut;  // Empty unless another segment of its model follows.

  const TensorType& type(Value value) const { return tensors[value].type; }
  std::vector<TensorType> types(const Values& values) const;

  Value AddTensor(TensorType type);
  Value AddConstant(Constant constant);

  // For each value: how often it is a node's input or the graph's output.
  std::vector<int> CountReaders() const;

  // For each value: the node that computes it, or null.
  std::vector<const Node*> FindProducers() const;

  // Drops the nodes and constants that no output depends on.
  void Prune();
};

// A line for each input, constant and node, in which values are numbered as
// they appear. Weights are given by their id, and other constants in full.
//
//   %0 = input : FLOAT32[2, 3]
//   %1 = transpose perm=[1, 0] (%0) : FLOAT32[3, 2]
//   return %1
std::string ToString(const Graph& graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_GRAPH_H_
