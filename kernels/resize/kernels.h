// The implementations. All take a problem that has passed InferTypes().

#ifndef TENSORD_KERNELS_RESIZE_KERNELS_H_
#define TENSORD_KERNELS_RESIZE_KERNELS_H_

#include <array>
#include <cstddef>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/resize/axis.h"
#include "kernels/resize/layout.h"

namespace tensord::resize {

struct Problem {
  std::vector<SamplingAxis> axes;
  DType from;
  DType to;
  std::array<std::byte, 8> fill = {};  // One element, for positions outside.
};

// Sums the cells of one element at a time, in float64.
KernelPtr MakeReferenceKernel(const Problem& problem);

// The next two leave anything at the positions outside a crop, and give null if
// their tables would be too large.

// For a layout in which each element is a copy of one cell. Unless the types
// are equal, simd::WidenToFloat() must take `from`.
KernelPtr MakePickKernel(const Layout& layout, DType from, DType to,
                         int threads);

// Blends rows, then columns, in float32. simd::WidenToFloat() must take `from`.
KernelPtr MakeBlendKernel(const Layout& layout, DType from, DType to,
                          int threads);

// Runs `kernel`, then fills any positions outside the crop.
KernelPtr WithExtrapolation(KernelPtr kernel, const Problem& problem);

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_KERNELS_H_
