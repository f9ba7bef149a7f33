// Lays out the tables that steer a loop.

#ifndef TENSORD_KERNELS_POOL_SWEEP_H_
#define TENSORD_KERNELS_POOL_SWEEP_H_

#include <cstdint>

#include "kernels/pool/fold.h"
#include "kernels/pool/method.h"

namespace tensord::pool {

// Takes time in proportion to the windows that are cut short or adaptive, and
// for shuffles, to the length of a line.
Sweep SweepOf(const Pass& pass, const Folds& folds, const Encoding& encoding);

int64_t TableBytes(const Sweep& sweep);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_SWEEP_H_
