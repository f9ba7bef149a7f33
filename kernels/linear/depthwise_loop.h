// The vector loop of a depthwise convolution.

#ifndef TENSORD_KERNELS_LINEAR_DEPTHWISE_LOOP_H_
#define TENSORD_KERNELS_LINEAR_DEPTHWISE_LOOP_H_

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/conv/geometry.h"
#include "kernels/matmul/sink.h"

namespace tensord::linear {

// One vector of channels for so many pixels keeps both multipliers busy, and
// divides the usual widths or nearly so.
inline constexpr int kDepthwisePixels = 7;

// A line of the input that a window covers, and the filter's taps for it.
struct TapLine {
  const float* input;
  const float* weights;
};

// Sums the windows of `count` pixels from `first` on, along the last axis.
void SumWindows(absl::Span<const TapLine> lines, const conv::Slide& axis,
                int64_t first, int64_t count, int64_t channels,
                const matmul::Sink& sink);

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_DEPTHWISE_LOOP_H_
