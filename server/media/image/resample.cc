#include "server/media/image/resample.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/core/shape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/media/image/resample.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::media::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The fastest product takes pairs of 16-bit factors, so a weight is split in
// two.
constexpr int kLowBits = 11;
constexpr int32_t kHalf = 1 << (kWeightBits - 1);

// Each block of 16 bytes sums two neighbouring pixels, as R R G G B B and a
// gap.
constexpr hn::CappedTag<uint8_t, 32> kBytes;
constexpr hn::Repartition<int16_t, decltype(kBytes)> kShorts;
constexpr hn::Repartition<int32_t, decltype(kBytes)> kSums;
constexpr int64_t kShortLanes = hn::MaxLanes(kShorts);
constexpr int64_t kTapsAtOnce = kShortLanes / 4;
constexpr int64_t kRowsAtOnce = 4;

// For each output and group of taps: a vector of high parts, and one of low.
std::vector<int16_t> SplitWeights(const Taps& taps, int64_t groups) {
  std::vector<int16_t> table(taps.outputs() * groups * 2 * kShortLanes);
  for (int64_t x = 0; x < taps.outputs(); ++x) {
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const int32_t weight = taps.weights[x * taps.count + tap];
      int16_t* const high =
          &table[(x * groups + tap / kTapsAtOnce) * 2 * kShortLanes +
                 tap % kTapsAtOnce / 2 * 8 + tap % 2];
      for (int64_t c = 0; c < kChannels; ++c) {
        high[2 * c] = static_cast<int16_t>(weight >> kLowBits);
        high[2 * c + kShortLanes] =
            static_cast<int16_t>(weight & ((1 << kLowBits) - 1));
      }
    }
  }
  return table;
}

template <class V>
HWY_INLINE auto SumOfBlocks(V sums) {
  if constexpr (hn::MaxLanes(hn::DFromV<V>()) == 4) {
    return sums;
  } else {
    return hn::Add(hn::LowerHalf(sums),
                   hn::UpperHalf(hn::Half<hn::DFromV<V>>(), sums));
  }
}

void ResampleAcrossLoop(const Pixels& in, const Taps& taps, const Pixels& out) {
  constexpr uint8_t kZero = 0x80;
  alignas(32) static constexpr uint8_t kSpread[] = {
      0, kZero, 3,  kZero, 1,     kZero, 4,     kZero,
      2, kZero, 5,  kZero, kZero, kZero, kZero, kZero,
      6, kZero, 9,  kZero, 7,     kZero, 10,    kZero,
      8, kZero, 11, kZero, kZero, kZero, kZero, kZero};
  const auto spread = hn::Load(kBytes, kSpread);
  const int64_t groups = CeilDiv(taps.count, kTapsAtOnce);
  const std::vector<int16_t> table = SplitWeights(taps, groups);

  for (int64_t top = 0; top < in.size.height; top += kRowsAtOnce) {
    const uint8_t* sources[kRowsAtOnce];
    uint8_t* targets[kRowsAtOnce];
    for (int64_t r = 0; r < kRowsAtOnce; ++r) {
      const int64_t y = std::min(top + r, in.size.height - 1);
      sources[r] = in.row(y);
      targets[r] = out.row(y);
    }
    const int16_t* weights = table.data();
    for (int64_t x = 0; x < out.size.width; ++x) {
      hn::Vec<decltype(kSums)> high[kRowsAtOnce], low[kRowsAtOnce];
      HWY_UNROLL(4)
      for (int64_t r = 0; r < kRowsAtOnce; ++r)
        high[r] = low[r] = hn::Zero(kSums);
      int64_t at = taps.first[x] * kChannels;
      for (int64_t group = 0; group < groups; ++group) {
        const auto high_weights = hn::LoadU(kShorts, weights);
        const auto low_weights = hn::LoadU(kShorts, weights + kShortLanes);
        HWY_UNROLL(4)
        for (int64_t r = 0; r < kRowsAtOnce; ++r) {
          const auto bytes = hn::LoadDup128(kBytes, sources[r] + at);
          const auto pairs =
              hn::BitCast(kShorts, hn::TableLookupBytesOr0(bytes, spread));
          high[r] = hn::Add(
              high[r], hn::WidenMulPairwiseAdd(kSums, pairs, high_weights));
          low[r] = hn::Add(low[r],
                           hn::WidenMulPairwiseAdd(kSums, pairs, low_weights));
        }
        weights += 2 * kShortLanes;
        at += kTapsAtOnce * kChannels;
      }
      HWY_UNROLL(4)
      for (int64_t r = 0; r < kRowsAtOnce; ++r) {
        const auto sums =
            SumOfBlocks(hn::Add(hn::ShiftLeft<kLowBits>(high[r]), low[r]));
        const auto pixel =
            hn::DemoteTo(hn::Full32<uint8_t>(),
                         hn::ShiftRight<kWeightBits>(hn::Add(
                             sums, hn::Set(hn::Full128<int32_t>(), kHalf))));
        const uint32_t rgb =
            hn::GetLane(hn::BitCast(hn::Full32<uint32_t>(), pixel));
        std::memcpy(targets[r] + x * kChannels, &rgb, kChannels);
      }
    }
  }
}

void ResampleDownLoop(const Pixels& in, const Taps& taps, const Pixels& out) {
  constexpr hn::ScalableTag<int32_t> kInts;
  constexpr hn::Rebind<uint8_t, decltype(kInts)> kNarrow;
  const int64_t bytes = out.size.width * kChannels;
  for (int64_t y = 0; y < out.size.height; ++y) {
    const int32_t* const weights = &taps.weights[y * taps.count];
    for (int64_t at = 0; at < bytes; at += hn::MaxLanes(kInts)) {
      auto sums = hn::Set(kInts, kHalf);
      const uint8_t* source = in.row(taps.first[y]) + at;
      for (int64_t tap = 0; tap < taps.count; ++tap, source += in.stride) {
        sums = hn::MulAdd(hn::PromoteTo(kInts, hn::LoadU(kNarrow, source)),
                          hn::Set(kInts, weights[tap]), sums);
      }
      hn::StoreN(hn::DemoteTo(kNarrow, hn::ShiftRight<kWeightBits>(sums)),
                 kNarrow, out.row(y) + at, bytes - at);
    }
  }
}

}  // namespace
}  // namespace tensord::media::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::media {

HWY_EXPORT(ResampleAcrossLoop);
HWY_EXPORT(ResampleDownLoop);

void ResampleAcross(const Pixels& in, const Taps& taps, const Pixels& out) {
  HWY_DYNAMIC_DISPATCH(ResampleAcrossLoop)(in, taps, out);
}

void ResampleDown(const Pixels& in, const Taps& taps, const Pixels& out) {
  HWY_DYNAMIC_DISPATCH(ResampleDownLoop)(in, taps, out);
}

}  // namespace tensord::media
#endif
