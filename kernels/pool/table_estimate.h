// Bounds the memory that planning a pool takes, without planning it.

#ifndef TENSORD_KERNELS_POOL_TABLE_ESTIMATE_H_
#define TENSORD_KERNELS_POOL_TABLE_ESTIMATE_H_

#include <cstdint>

#include "kernels/pool/problem.h"

namespace tensord::pool {

// InferredTypes::table_bytes: the most that MakeSimd() holds at any moment, on
// any target. The output has elements, but may be of any size.
int64_t EstimateTableBytes(const Problem& problem);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_TABLE_ESTIMATE_H_
