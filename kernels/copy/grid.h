// The copies that work on two-dimensional blocks, so that both the source and
// the destination are used a cache line at a time.

#ifndef TENSORD_KERNELS_COPY_GRID_H_
#define TENSORD_KERNELS_COPY_GRID_H_

#include <optional>

#include "kernels/copy/layout.h"
#include "kernels/copy/strided_copy.h"

namespace tensord::copy {

// Transposes in registers. Needs small cells, and axes that are contiguous in
// the source and others that are in the destination, enough for a tile.
std::optional<StridedCopy> PlanTiles(const Layout& layout);

// Moves one cell at a time. Takes any layout.
StridedCopy PlanCells(const Layout& layout);

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_GRID_H_
