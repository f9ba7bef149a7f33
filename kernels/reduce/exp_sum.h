// The vector loop behind LOG_SUM_EXP of long rows.

#ifndef TENSORD_KERNELS_REDUCE_EXP_SUM_H_
#define TENSORD_KERNELS_REDUCE_EXP_SUM_H_

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::reduce {

// The shortest row that it takes.
inline constexpr int64_t kShortestExpSum = 64;

// Returns log(sum(exp(x))) of `count` adjacent elements, reading memory once.
using ExpSumFunction = float (*)(const void* in, int64_t count);

// Null unless `dtype` is FLOAT32, FLOAT16 or BFLOAT16.
ExpSumFunction FindExpSum(DType dtype);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_EXP_SUM_H_
