// The ways to write a pad that beat going segment by segment.

#ifndef TENSORD_KERNELS_PAD_SHORTCUTS_H_
#define TENSORD_KERNELS_PAD_SHORTCUTS_H_

#include <cstddef>
#include <optional>

#include "kernels/copy/rows.h"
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

// From this many bytes on, rows are best copied several at a time, and their
// borders written in passes of their own.
inline constexpr int64_t kStreamedRow = 1 << 10;

// Writes whole rows in one pass, if the last axis suits that. For CONSTANT, the
// caller sets `fill`.
std::optional<copy::Frame> PlanFrame(const Geometry& geometry);

// Reverses cells, if the last axis has long mirrored borders of cells that
// RowRoutines::reverse would take one by one.
std::optional<copy::Shuffle> PlanReversal(const Geometry& geometry);

}  // namespace tensord::pad

#endif  // TENSORD_KERNELS_PAD_SHORTCUTS_H_
