// Catches the rare inputs whose partial results leave the range of their type.
//
// The processor notes every overflow and underflow in its status flags, so the
// loops need not spend an instruction on looking, and neither need oneDNN's.
// Zeros, infinities and NaN in the input raise no flag.

#ifndef TENSORD_KERNELS_REDUCE_RANGE_CHECK_H_
#define TENSORD_KERNELS_REDUCE_RANGE_CHECK_H_

#include "kernels/core/kernel.h"

namespace tensord::reduce {

// A kernel that runs `fast`, and takes its name. If that raises any of
// `exceptions`, a set of FE_* flags, it runs `careful` as well.
KernelPtr WithRangeCheck(KernelPtr fast, int exceptions, KernelPtr careful);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_RANGE_CHECK_H_
