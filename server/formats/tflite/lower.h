// Lowers a Subgraph to a graph, node by node.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_LOWER_H_
#define TENSORD_SERVER_FORMATS_TFLITE_LOWER_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/formats/tflite/subgraph.h"
#include "server/graph/ir/builder.h"

namespace tensord::formats::tflite_format {

// As Model::Build().
absl::StatusOr<Values> Lower(const Subgraph& subgraph,
                             absl::Span<const std::optional<Value>> inputs,
                             GraphBuilder& builder);

// Takes a value for each of the node's inputs, or kOmitted, and returns its
// outputs. Errors name the node.
absl::StatusOr<Values> LowerNode(const Subgraph& subgraph,
                                 const SubgraphNode& node, Values inputs,
                                 GraphBuilder& builder);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_LOWER_H_
