#include "server/formats/common/model.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace tensord {

Graph Segment::Finish(GraphBuilder builder) && {
  Graph graph = std::move(builder).Finish(std::move(outputs));
  graph.cut = std::move(cut);
  return graph;
}

absl::StatusOr<Segment> Model::BuildSegment(
    const Cut& /*after*/, absl::Span<const std::optional<Value>> inputs,
    absl::Span<const int> wanted, GraphBuilder& builder) const {
  ABSL_ASSIGN_OR_RETURN(const Values all, Build(inputs, builder));
  Segment whole;
  for (const int port : wanted) whole.outputs.push_back(all[port]);
  return whole;
}

}  // namespace tensord
