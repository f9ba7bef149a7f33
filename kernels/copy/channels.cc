#include "kernels/copy/channels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy/channels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::copy::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A cell may be several elements, and so less aligned than its size. Only
// unaligned vectors are ever read or written through these pointers.
template <typename T, int kChannels>
void SplitPixels(const std::byte* src, std::byte* dst, int64_t stride,
                 int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kN = hn::MaxLanes(d);
  for (int64_t next = 0; next < count; next += kN) {
    const int64_t i = std::min(next, count - kN);
    const T* const pixels = reinterpret_cast<const T*>(src) + i * kChannels;
    hn::Vec<decltype(d)> v[kChannels];
    if constexpr (kChannels == 2) {
      hn::LoadInterleaved2(d, pixels, v[0], v[1]);
    } else if constexpr (kChannels == 3) {
      hn::LoadInterleaved3(d, pixels, v[0], v[1], v[2]);
    } else {
      hn::LoadInterleaved4(d, pixels, v[0], v[1], v[2], v[3]);
    }
    HWY_UNROLL(4)
    for (int c = 0; c < kChannels; ++c) {
      hn::StoreU(v[c], d, reinterpret_cast<T*>(dst + c * stride) + i);
    }
  }
}

template <typename T, int kChannels>
void MergePlanes(const std::byte* src, std::byte* dst, int64_t stride,
                 int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kN = hn::MaxLanes(d);
  for (int64_t next = 0; next < count; next += kN) {
    const int64_t i = std::min(next, count - kN);
    hn::Vec<decltype(d)> v[kChannels];
    HWY_UNROLL(4)
    for (int c = 0; c < kChannels; ++c) {
      v[c] = hn::LoadU(d, reinterpret_cast<const T*>(src + c * stride) + i);
    }
    T* const pixels = reinterpret_cast<T*>(dst) + i * kChannels;
    if constexpr (kChannels == 2) {
      hn::StoreInterleaved2(v[0], v[1], d, pixels);
    } else if constexpr (kChannels == 3) {
      hn::StoreInterleaved3(v[0], v[1], v[2], d, pixels);
    } else {
      hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, pixels);
    }
  }
}

template <typename T>
ChannelRoutines RoutinesOf(int64_t channels) {
  constexpr int64_t kN = HWY_MAX_BYTES / sizeof(T);
  if (channels == 2) return {SplitPixels<T, 2>, MergePlanes<T, 2>, kN};
  if (channels == 3) return {SplitPixels<T, 3>, MergePlanes<T, 3>, kN};
  if (channels == 4) return {SplitPixels<T, 4>, MergePlanes<T, 4>, kN};
  return {};
}

ChannelRoutines Routines(int64_t channels, int64_t cell) {
  if (cell == 1) return RoutinesOf<uint8_t>(channels);
  if (cell == 2) return RoutinesOf<uint16_t>(channels);
  if (cell == 4) return RoutinesOf<uint32_t>(channels);
  if (cell == 8) return RoutinesOf<uint64_t>(channels);
  return {};
}

}  // namespace
}  // namespace tensord::copy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::copy {

HWY_EXPORT(Routines);

ChannelRoutines SelectChannelRoutines(int64_t channels, int64_t cell) {
  return HWY_DYNAMIC_DISPATCH(Routines)(channels, cell);
}

}  // namespace tensord::copy
#endif
