// The implementations.

#ifndef TENSORD_KERNELS_DFT_KERNELS_H_
#define TENSORD_KERNELS_DFT_KERNELS_H_

#include <complex>
#include <cstdint>
#include <vector>

#include "kernels/core/kernel.h"

namespace tensord::dft {

struct Problem {
  DType dtype;
  int64_t signals;
  int64_t length;
  int64_t parts;  // Of a sample: 1 if it is real, and 2 if complex.
  int64_t bins;
};

// Entry j is exp(-2 pi i j / length).
using Roots = std::vector<std::complex<double>>;
Roots RootsOfUnity(int64_t length);

// That of each pass of the fast kernel. Their product is `length`.
Dims Radices(int64_t length);

KernelPtr MakeFastKernel(const Problem& problem, int threads);

}  // namespace tensord::dft

#endif  // TENSORD_KERNELS_DFT_KERNELS_H_
