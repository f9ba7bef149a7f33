#include "kernels/linear/depthwise_loop.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/depthwise_loop.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/matmul/sink-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<float, 16>;
using V = hn::Vec<D>;

constexpr int64_t kLanes = hn::MaxLanes(D());

constexpr int kPixels = kDepthwisePixels;

// Pixels that are `spacing` apart, of which the first is the sink's `row`.
struct Block {
  int64_t start;  // Of its first window, in the input's line.
  int64_t row;
  int64_t pixels;
  int64_t spacing;
};

struct Problem {
  absl::Span<const TapLine> lines;
  const conv::Slide& axis;
  int64_t channels;
  const matmul::Sink& sink;
};

// With a kWindow, each input is loaded once for all the taps that meet it. A
// neighbour's window is then kStride taps further on. kInside says that the
// block meets no padding.
template <int kWindow, int kStride, bool kInside, bool kPartial>
HWY_INLINE void SumVector(const Problem& problem, const Block& block,
                          int64_t channel) {
  const D d;
  const int64_t channels = problem.channels, rest = channels - channel;
  const int64_t dilation = problem.axis.dilation, start = block.start;
  const auto length = static_cast<uint64_t>(problem.axis.length);
  const auto load = [&](const float* from) HWY_ATTR {
    return kPartial ? hn::LoadN(d, from, rest) : hn::LoadU(d, from);
  };
  V sums[kPixels][1];
  HWY_UNROLL(8)
  for (auto& sum : sums) sum[0] = hn::Zero(d);
  for (const TapLine& line : problem.lines) {
    const float *input = line.input + channel,
                *weights = line.weights + channel;
    if constexpr (kWindow > 0) {
      V taps[kWindow];
      HWY_UNROLL(8)
      for (int k = 0; k < kWindow; ++k) taps[k] = load(weights + k * channels);
      int64_t x = start, offset = start * channels;
      HWY_UNROLL(24)
      for (int i = 0; i < (kPixels - 1) * kStride + kWindow;
           ++i, x += dilation, offset += dilation * channels) {
        if (!kInside && static_cast<uint64_t>(x) >= length) continue;
        const V value = load(input + offset);
        HWY_UNROLL(8)
        for (int p = 0; p < kPixels; ++p) {
          const int k = i - p * kStride;
          if (k >= 0 && k < kWindow)
            sums[p][0] = hn::MulAdd(value, taps[k], sums[p][0]);
        }
      }
    } else {
      for (int64_t k = 0; k < problem.axis.window; ++k) {
        const V tap = load(weights + k * channels);
        HWY_UNROLL(8)
        for (int p = 0; p < kPixels; ++p) {
          const int64_t x = start + k * dilation + p * problem.axis.stride;
          if (!kInside && static_cast<uint64_t>(x) >= length) continue;
          sums[p][0] = hn::MulAdd(load(input + x * channels), tap, sums[p][0]);
        }
      }
    }
  }
  matmul::HWY_NAMESPACE::Drain<kPartial>(d, sums, problem.sink, block.row,
                                         channel, rest, block.pixels,
                                         block.spacing);
}

template <int kWindow, int kStride>
HWY_FLATTEN void SumBlock(const Problem& problem, const Block& block) {
  const conv::Slide& axis = problem.axis;
  const int64_t last = block.start +
                       (kPixels - 1) * block.spacing * axis.stride +
                       (axis.window - 1) * axis.dilation;
  const int64_t whole = problem.channels / kLanes * kLanes;
  if (block.start >= 0 && last < axis.length) {
    for (int64_t c = 0; c < whole; c += kLanes)
      SumVector<kWindow, kStride, true, false>(problem, block, c);
  } else {
    for (int64_t c = 0; c < whole; c += kLanes)
      SumVector<kWindow, kStride, false, false>(problem, block, c);
  }
  if (whole < problem.channels)
    SumVector<kWindow, kStride, false, true>(problem, block, whole);
}

void SumLine(absl::Span<const TapLine> lines, const conv::Slide& axis,
             int64_t first, int64_t count, int64_t channels,
             const matmul::Sink& sink) {
  auto* sum = SumBlock<0, 0>;
  if (axis.stride == 1 || (axis.stride == 2 && axis.dilation == 1)) {
    if (axis.window == 3)
      sum = axis.stride == 1 ? SumBlock<3, 1> : SumBlock<3, 2>;
    if (axis.window == 5)
      sum = axis.stride == 1 ? SumBlock<5, 1> : SumBlock<5, 2>;
    if (axis.window == 7 && axis.stride == 1) sum = SumBlock<7, 1>;
  }
  // The pixels whose dilated windows share inputs are as far apart as the taps.
  const int64_t spacing = sum == SumBlock<0, 0> ? 1 : axis.dilation;
  const Problem problem = {lines, axis, channels, sink};
  for (int64_t phase = 0; phase < std::min(spacing, count); ++phase) {
    int64_t row = phase;
    for (int64_t left = CeilDiv(count - phase, spacing); left > 0;
         left -= kPixels, row += kPixels * spacing) {
      sum(problem, {axis.Source(first + row, 0), row,
                    std::min<int64_t>(left, kPixels), spacing});
    }
  }
}

}  // namespace
}  // namespace tensord::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linear {

HWY_EXPORT(SumLine);

void SumWindows(absl::Span<const TapLine> lines, const conv::Slide& axis,
                int64_t first, int64_t count, int64_t channels,
                const matmul::Sink& sink) {
  HWY_DYNAMIC_DISPATCH(SumLine)(lines, axis, first, count, channels, sink);
}

}  // namespace tensord::linear
#endif
