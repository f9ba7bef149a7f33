#include "kernels/linear/depthwise_loop.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear/depthwise_loop.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;

// With one vector, it may be partial.
template <int kPixels, int kVectors>
HWY_INLINE void SumBlock(absl::Span<const Tap> taps, int64_t offset,
                         int64_t step, int64_t channel, int64_t channels,
                         float* out) {
  const D d;
  const size_t lanes = hn::Lanes(d), count = channels - channel;
  const auto load = [&](const float* from) HWY_ATTR {
    return kVectors == 1 ? hn::LoadN(d, from, count) : hn::LoadU(d, from);
  };
  hn::Vec<D> sums[kVectors * kPixels];
  HWY_UNROLL(8)
  for (int i = 0; i < kVectors * kPixels; ++i) sums[i] = hn::Zero(d);
  for (const Tap& tap : taps) {
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v) {
      const auto weights = load(tap.weights + channel + v * lanes);
      const float* in = tap.input + offset + channel + v * lanes;
      HWY_UNROLL(4)
      for (int p = 0; p < kPixels; ++p) {
        auto& sum = sums[p * kVectors + v];
        sum = hn::MulAdd(load(in + p * step), weights, sum);
      }
    }
  }
  HWY_UNROLL(8)
  for (int i = 0; i < kVectors * kPixels; ++i) {
    float* to = out + i / kVectors * channels + channel + i % kVectors * lanes;
    if constexpr (kVectors == 1) {
      hn::StoreN(sums[i], d, to, count);
    } else {
      hn::StoreU(sums[i], d, to);
    }
  }
}

// Eight sums at a time keep both multipliers busy.
template <int kPixels>
HWY_INLINE void SumPixels(absl::Span<const Tap> taps, int64_t offset,
                          int64_t step, int64_t channels, float* out) {
  constexpr int kVectors = 8 / kPixels;
  const int64_t lanes = hn::Lanes(D());
  int64_t c = 0;
  for (; c + kVectors * lanes <= channels; c += kVectors * lanes) {
    SumBlock<kPixels, kVectors>(taps, offset, step, c, channels, out);
  }
  for (; kVectors > 2 && c + 2 * lanes <= channels; c += 2 * lanes) {
    SumBlock<kPixels, 2>(taps, offset, step, c, channels, out);
  }
  for (; c < channels; c += lanes) {
    SumBlock<kPixels, 1>(taps, offset, step, c, channels, out);
  }
}

void SumRun(absl::Span<const Tap> taps, int64_t pixels, int64_t step,
            int64_t channels, float* sums) {
  int64_t p = 0;
  for (; p + 4 <= pixels; p += 4) {
    SumPixels<4>(taps, p * step, step, channels, sums + p * channels);
  }
  for (; p < pixels; ++p) {
    SumPixels<1>(taps, p * step, step, channels, sums + p * channels);
  }
}

}  // namespace
}  // namespace tensord::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linear {

HWY_EXPORT(SumRun);

void SumTaps(absl::Span<const Tap> taps, int64_t pixels, int64_t step,
             int64_t channels, float* sums) {
  HWY_DYNAMIC_DISPATCH(SumRun)(taps, pixels, step, channels, sums);
}

}  // namespace tensord::linear
#endif
