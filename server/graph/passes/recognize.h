// Rules that find one FLOAT32 operation where an exporter has spelled it out in
// many. They change how it rounds.

#ifndef TENSORD_SERVER_GRAPH_PASSES_RECOGNIZE_H_
#define TENSORD_SERVER_GRAPH_PASSES_RECOGNIZE_H_

#include <optional>

#include "server/graph/passes/rewriter.h"

namespace tensord {

// GELU in both forms, SiLU and hard-swish, with their factors in any order.
std::optional<Value> RecognizeActivation(const Rewriter::Candidate& node,
                                         Rewriter& graph);

// A layer or RMS normalisation over the last axis, then its scale and its bias.
std::optional<Value> RecognizeNorm(const Rewriter::Candidate& node,
                                   Rewriter& graph);

// Two products with scales, masks and a softmax between them.
std::optional<Value> RecognizeAttention(const Rewriter::Candidate& node,
                                        Rewriter& graph);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_RECOGNIZE_H_
