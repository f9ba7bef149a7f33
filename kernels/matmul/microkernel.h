// Our own loop for a product, with the sums in registers.

#ifndef TENSORD_KERNELS_MATMUL_MICROKERNEL_H_
#define TENSORD_KERNELS_MATMUL_MICROKERNEL_H_

#include "kernels/matmul/gemm.h"

namespace tensord::matmul {

// Each element is summed in order of depth, so its bits do not depend on the
// other rows, nor on how many there are.
void Multiply(const GemmShape& shape, const void* a, const void* b, void* c, void* scratch = nullptr);

// 0 but for bytes.
int64_t MultiplyScratchBytes(const GemmShape& shape);

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_MICROKERNEL_H_
