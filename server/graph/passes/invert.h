// Computes a weight back from what was made of it.

#ifndef TENSORD_SERVER_GRAPH_PASSES_INVERT_H_
#define TENSORD_SERVER_GRAPH_PASSES_INVERT_H_

#include <optional>

#include "server/graph/ir/graph.h"

namespace tensord {

// `expression` is as Extract() makes it, `source` is one of its constants, and
// `result` is its first output. Returns a graph without inputs that gives the
// source's bytes from `result` alone, but that a NaN which was widened may come
// back as another. Returns nothing if a step on the way could lose more.
std::optional<Graph> Invert(const Graph& expression, Value source,
                            const Constant& result);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_INVERT_H_
