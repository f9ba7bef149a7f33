#include "server/formats/common/model.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensord {

bool Port::Takes(const TensorType& type) const {
  const auto fits = [](int64_t length, int64_t wanted) {
    return wanted == kAnyLength || length == wanted;
  };
  return type.dtype == dtype &&
         (!shape || std::ranges::equal(type.shape, *shape, fits));
}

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
