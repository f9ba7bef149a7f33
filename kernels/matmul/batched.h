// FLOAT32 and INT32 products whose right factor changes from one to the next.

#ifndef TENSORD_KERNELS_MATMUL_BATCHED_H_
#define TENSORD_KERNELS_MATMUL_BATCHED_H_

#include "kernels/core/kernel.h"
#include "kernels/matmul/problem.h"

namespace tensord::matmul {

// Reads both factors as they lie. The depth must not be 0.
KernelPtr MakeBatchedKernel(const Problem& problem,
                            const KernelOptions& options);

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_BATCHED_H_
