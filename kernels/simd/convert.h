// Converts runs of elements to and from float32, the type that vector code
// computes in. Converting a tile with these saves compiling a loop for each
// type. Pointers are aligned to their element's width and do not overlap.

#ifndef TENSORD_KERNELS_SIMD_CONVERT_H_
#define TENSORD_KERNELS_SIMD_CONVERT_H_

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::simd {

// Exact. Takes FLOAT16, BFLOAT16, FLOAT32 and the 8- and 16-bit integers.
void WidenToFloat(DType dtype, const std::byte* in, int64_t count, float* out);

// Takes FLOAT16, BFLOAT16 and FLOAT32. Rounds to nearest even; NaN stays NaN.
void NarrowFromFloat(DType dtype, const float* in, int64_t count,
                     std::byte* out);

}  // namespace tensord::simd

#endif  // TENSORD_KERNELS_SIMD_CONVERT_H_
