// The parts of a pad that run as vector shuffles.

#ifndef TENSORD_KERNELS_PAD_SHUFFLES_H_
#define TENSORD_KERNELS_PAD_SHUFFLES_H_

#include <cstddef>
#include <optional>

#include "kernels/copy/shuffle.h"
#include "kernels/pad/geometry.h"

namespace tensord::pad {

// Writes whole items, borders and all, along the axis before `level`. An item
// is all the axes from `level` on: a pixel, a short row or a small plane.
struct ItemShuffle {
  size_t level;
  copy::Shuffle shuffle;
};

// The best one, unless writing segment after segment promises to be faster.
std::optional<ItemShuffle> PlanItemShuffle(const Geometry& geometry);

// Reverses cells, if the last axis has mirrored borders long enough for that.
std::optional<copy::Shuffle> PlanReversal(const Geometry& geometry);

}  // namespace tensord::pad

#endif  // TENSORD_KERNELS_PAD_SHUFFLES_H_
