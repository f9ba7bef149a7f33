// What it takes to compute only a box of a node's output.

#ifndef TENSORD_SERVER_GRAPH_PART_H_
#define TENSORD_SERVER_GRAPH_PART_H_

#include <optional>

#include "absl/container/inlined_vector.h"
#include "server/graph/box.h"
#include "server/graph/graph.h"

namespace tensord {

struct Part {
  // Takes these boxes of the node's inputs, each as a dense tensor. A box may
  // be empty, and may see its input as flat.
  Operation operation;
  absl::InlinedVector<Box, 2> inputs;

  // Two parts of a node whose shapes agree are the same operation if these do.
  Dims variant;
};

// Nothing if the operation cannot be cut this way, or would be slow if it were.
// `box` is not empty. An operation that this does not know is never cut.
std::optional<Part> PartOf(const Graph& graph, const Node& node,
                           const Box& box);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PART_H_
