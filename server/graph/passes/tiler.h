// Turns a tree of nodes into the launches that compute it tile by tile.

#ifndef TENSORD_SERVER_GRAPH_PASSES_TILER_H_
#define TENSORD_SERVER_GRAPH_PASSES_TILER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "kernels/core/box.h"
#include "server/graph/ir/graph.h"
#include "server/graph/passes/tiled.h"
#include "server/graph/passes/workspace_layout.h"

namespace tensord {

// Not thread-safe, and of no more use once AddTile() has failed.
class Tiler {
 public:
  // The first of `nodes` gives the result, and each of the others is read once,
  // by an earlier one. `tiles` is how many will cover the result. A tile of an
  // input or the result may lie in runs, but none shorter than `min_run_bytes`.
  Tiler(const Graph& graph, absl::Span<const Node* const> nodes, int64_t tiles,
        int64_t min_run_bytes);

  // Adds the launches for a box of the result. Fails if a node cannot be cut
  // so, or tiles like this one would repeat too much work.
  bool AddTile(const Box& box);

  // The most bytes of an intermediate that any tile has held.
  int64_t largest_buffer() const { return largest_buffer_; }

  // The operation, which reads the values that the nodes do not compute.
  Node Finish() &&;

 private:
  using Address = TiledSpec::Address;

  // Dense elements. A buffer is freed by the launch that reads it.
  struct Operand {
    TensorType type;
    Address address;
  };

  std::optional<Operand> Compute(Value value, const Box& box,
                                 std::optional<Address> into);
  std::optional<Operand> Read(Value value, const Box& box);
  Address Allocate(const TensorType& type);

  // Launches with the same `key` and shapes must have the same `operation`.
  void AddLaunch(Dims key, Operation operation,
                 absl::Span<const Operand> inputs, const Operand& output);

  TensorType TypeOf(Value value, const Box& box) const;
  bool HasLongRuns(Value value, const Box& box) const;

  const Graph& graph_;
  const absl::Span<const Node* const> nodes_;
  const int64_t tiles_;
  const int64_t min_run_bytes_;
  TiledSpec spec_;
  Values inputs_;
  std::map<Dims, int> pieces_;
  WorkspaceLayout buffers_;
  int64_t largest_buffer_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_TILER_H_
