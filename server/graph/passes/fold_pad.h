// When a pool's own padding can stand in for a pad before it.

#ifndef TENSORD_SERVER_GRAPH_PASSES_FOLD_PAD_H_
#define TENSORD_SERVER_GRAPH_PASSES_FOLD_PAD_H_

#include <optional>

#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"

namespace tensord {

// A pool that gives for `input` what `pad` and then `pool` give, if there is
// one. Both must be valid.
std::optional<PoolSpec> FoldPad(const PadSpec& pad, const PoolSpec& pool,
                                const TensorType& input);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_PASSES_FOLD_PAD_H_
