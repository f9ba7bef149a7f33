// The vector loop of a depthwise convolution.

#ifndef TENSORD_KERNELS_LINEAR_DEPTHWISE_LOOP_H_
#define TENSORD_KERNELS_LINEAR_DEPTHWISE_LOOP_H_

#include <cstdint>

#include "absl/types/span.h"

namespace tensord::linear {

// Where one tap's channels start, in the input and in the filter.
struct Tap {
  const float* input;
  const float* weights;
};

// Sums `taps` for each of `pixels`, whose inputs are `step` elements apart.
void SumTaps(absl::Span<const Tap> taps, int64_t pixels, int64_t step,
             int64_t channels, float* sums);

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_DEPTHWISE_LOOP_H_
