// Cuts a pool into tiles: several whole planes, or a band of one plane's first
// axis.

#ifndef TENSORD_KERNELS_POOL_TILING_H_
#define TENSORD_KERNELS_POOL_TILING_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/pool/codec.h"
#include "kernels/pool/problem.h"
#include "kernels/pool/tile_plan.h"

namespace tensord::pool {

// Pools that would need more than these are left to the reference. It takes
// millions of irregular windows on one axis, or of elements in one window.
inline constexpr int64_t kMaxIrregularWindows = 1 << 20;
inline constexpr int64_t kMaxTableBytes = 64 << 20;
inline constexpr int64_t kMaxScratchBytes = 256 << 20;

struct TileShape {
  int64_t planes;  // If several, each is one band.
  int64_t rows;    // Of the output, in each band but the last.
};

// For totals of `width` bytes.
TileShape ChooseTileShape(const Problem& problem, int64_t width);

struct Tiling {
  struct Band {
    int64_t first_input;
    int64_t first_output;
    int64_t tile;
  };

  int64_t planes;  // In a tile.
  std::vector<Band> bands;
  std::vector<TilePlan> tiles;   // Bands that look alike share one.
  const char* method = nullptr;  // That of a typical tile.
  int64_t table_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
};

// Gives nothing past one of the limits above, and finds that out early.
std::optional<Tiling> PlanTiling(const Problem& problem, const Codec& codec);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_TILING_H_
