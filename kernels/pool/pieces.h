// Runs a long pass a piece at a time, so that it can stop in between.

#ifndef TENSORD_KERNELS_POOL_PIECES_H_
#define TENSORD_KERNELS_POOL_PIECES_H_

#include <cstdint>

#include "kernels/pool/microkernels.h"

namespace tensord::pool {

// In taps. A pass over a tile that fits the cache is seldom longer.
inline constexpr int64_t kPieceWork = 1 << 20;

// Has the result of `loop(planes, tables)`, to the bit, unless `planes.stop`
// says to stop. Takes the direct loops and Microkernels::across, which would
// lose up to half of their speed if they polled for themselves.
void RunInPieces(Loop loop, const Planes& planes, const PassTables& tables,
                 const Microkernels& microkernels);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_PIECES_H_
