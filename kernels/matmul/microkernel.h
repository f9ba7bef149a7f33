// Our own loop for a product, with the sums in registers.

#ifndef TENSORD_KERNELS_MATMUL_MICROKERNEL_H_
#define TENSORD_KERNELS_MATMUL_MICROKERNEL_H_

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/matmul/gemm.h"

namespace tensord::matmul {

// Each element is summed in order of depth, so its bits do not depend on the
// other rows, nor on how many there are.
//
// It fetches each packed panel's successor as it goes, or else the bytes
// `next`.
void Multiply(const GemmShape& shape, const void* a, const void* b,
              const Sink& sink, void* scratch = nullptr,
              absl::Span<const char> next = {});

// 0 but for bytes.
int64_t MultiplyScratchBytes(const GemmShape& shape);

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_MICROKERNEL_H_
