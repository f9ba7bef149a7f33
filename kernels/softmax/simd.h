// Softmax from the loops of Reduce, on one cached tile after another.

#ifndef TENSORD_KERNELS_SOFTMAX_SIMD_H_
#define TENSORD_KERNELS_SOFTMAX_SIMD_H_

#include "kernels/core/kernel.h"
#include "kernels/reduce/block.h"

namespace tensord::softmax {

// For FLOAT32 and the 16-bit floats.
KernelPtr MakeSimdKernel(DType dtype, const reduce::Extent& extent, bool log,
                         int threads);

}  // namespace tensord::softmax

#endif  // TENSORD_KERNELS_SOFTMAX_SIMD_H_
