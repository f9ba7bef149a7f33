// Overlap-add of FLOAT32, on one cached tile of the output after another.

#ifndef TENSORD_KERNELS_OVERLAP_ADD_TILE_KERNEL_H_
#define TENSORD_KERNELS_OVERLAP_ADD_TILE_KERNEL_H_

#include <cstdint>

#include "kernels/core/kernel.h"
#include "kernels/overlap_add/problem.h"

namespace tensord::overlap_add {

// It saturates.
int64_t CountTiles(const Problem& problem);

KernelPtr MakeTileKernel(const Problem& problem);

}  // namespace tensord::overlap_add

#endif  // TENSORD_KERNELS_OVERLAP_ADD_TILE_KERNEL_H_
