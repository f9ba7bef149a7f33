// The kernels that MakeKernel() chooses from.

#ifndef TENSORD_KERNELS_TOP_K_IMPLEMENTATIONS_H_
#define TENSORD_KERNELS_TOP_K_IMPLEMENTATIONS_H_

#include <cstdint>

#include "kernels/core/kernel.h"
#include "kernels/reduce/block.h"

namespace tensord::top_k {

// `k` is from 1 to the extent's length.
struct Problem {
  DType dtype;
  reduce::Extent extent;
  int64_t k;
  bool largest;

  reduce::Extent results() const { return {extent.outer, k, extent.inner}; }
};

KernelPtr MakeReferenceKernel(const Problem& problem);
KernelPtr MakeHeapKernel(const Problem& problem, int threads);

}  // namespace tensord::top_k

#endif  // TENSORD_KERNELS_TOP_K_IMPLEMENTATIONS_H_
