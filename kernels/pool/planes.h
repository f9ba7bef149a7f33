// A kernel for pools that have more edge than interior.

#ifndef TENSORD_KERNELS_POOL_PLANES_H_
#define TENSORD_KERNELS_POOL_PLANES_H_

#include <cstdint>

#include "kernels/core/kernel.h"
#include "kernels/pool/problem.h"

namespace tensord::pool {

// A plane in its padding. Counts are in elements.
struct PlaneLayout {
  WindowAxis high;
  WindowAxis wide;
  int64_t pitch;
  int64_t size;
};

// Takes float32 maxima of windows from 4 x 4 up, with steps of 1, over small
// planes. Returns null for any other problem.
KernelPtr MakePlanes(const Problem& problem, int threads);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_PLANES_H_
