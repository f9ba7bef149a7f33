#include "kernels/reduce/broadcast.h"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/broadcast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kN = hn::MaxLanes(D());

// Shorter runs than this waste too much on their last vector.
constexpr int64_t kShortRun = 128;
constexpr int64_t kPatternSize = 1024;

template <BroadcastKind kKind>
HWY_INLINE V Apply(V x, V y) {
  if constexpr (kKind == BroadcastKind::kMultiply) {
    return hn::Mul(x, y);
  }
  if constexpr (kKind == BroadcastKind::kSubtract) {
    return hn::Sub(x, y);
  }
  return simd::HWY_NAMESPACE::ExpOfBounded(hn::Sub(x, y));
}

// Element i goes with `operands[i & wrap]`.
template <BroadcastKind kKind>
HWY_NOINLINE void ApplyRun(const float* in, const float* operands, int64_t wrap,
                           int64_t count, float* out) {
  const D d;
  int64_t i = 0;
  for (; i + 4 * kN <= count; i += 4 * kN) {
    V v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const int64_t at = i + k * kN;
      v[k] = Apply<kKind>(hn::LoadU(d, in + at),
                          hn::LoadU(d, operands + (at & wrap)));
    }
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) hn::StoreU(v[k], d, out + i + k * kN);
  }
  for (; i + kN <= count; i += kN) {
    const V y = hn::LoadU(d, operands + (i & wrap));
    hn::StoreU(Apply<kKind>(hn::LoadU(d, in + i), y), d, out + i);
  }
  if (i == count) return;
  const V y = hn::LoadN(d, operands + (i & wrap), count - i);
  hn::StoreN(Apply<kKind>(hn::LoadN(d, in + i, count - i), y), d, out + i,
             count - i);
}

// Writes the operand of each element of a dense block to a Buffer.
void Spread(const float* operands, const Block& shared, float* out) {
  const D d;
  const Block block = shared;  // No store can alias a copy.
  const int64_t size = block.length * block.width;
  if (block.width > kN) {
    for (int64_t o = 0; o < block.outer; ++o, operands += block.width) {
      for (int64_t i = 0; i < block.length; ++i, out += block.width) {
        for (int64_t w = 0; w < block.width; w += kN) {
          hn::StoreU(hn::LoadU(d, operands + w), d, out + w);
        }
      }
    }
    return;
  }
  int32_t columns[kN];
  for (int32_t i = 0, w = 0; i < kN; ++i, w = w + 1 < block.width ? w + 1 : 0) {
    columns[i] = w;
  }
  const auto repeat = hn::SetTableIndices(d, columns);
  const int64_t step = kN / block.width * block.width;
  for (int64_t o = 0; o < block.outer; ++o, out += size) {
    const V v =
        hn::TableLookupLanes(hn::LoadU(d, operands + o * block.width), repeat);
    for (int64_t i = 0; i < size; i += step) hn::StoreU(v, d, out + i);
  }
}

template <BroadcastKind kKind>
void BroadcastAs(const float* in, const Block& from, const float* operands,
                 float* out, const Block& to) {
  const int64_t width = from.width;
  const int64_t size = from.length * width;
  const bool gaps = from.stride != width || to.stride != width;
  Buffer<kPatternSize * sizeof(float)> buffer;
  float* const pattern = buffer.as<float>();

  if (from.span() == from.elements() && to.span() == to.elements() &&
      (width == 1 ? size < kShortRun
                  : width < kShortRun && 2 * size <= kPatternSize)) {
    const int64_t batch = kPatternSize / size;
    for (int64_t o = 0; o < from.outer; o += batch) {
      const int64_t outer = std::min(batch, from.outer - o);
      Spread(operands + o * width, Block::Dense(outer, from.length, width),
             pattern);
      ApplyRun<kKind>(in + o * size, pattern, -1, outer * size, out + o * size);
    }
    return;
  }

  for (int64_t o = 0; o < from.outer; ++o) {
    const float* y = operands + o * width;
    int64_t rows = 1;  // In one run.
    if (!gaps && width == 1) {
      rows = from.length;
      hn::Store(hn::Set(D(), *y), D(), pattern);
      y = pattern;
    } else if (!gaps && width < kShortRun) {
      rows = std::min(from.length, kPatternSize / width);
      Spread(y, Block::Dense(1, rows, width), pattern);
      y = pattern;
    }
    for (int64_t i = 0; i < from.length; i += rows) {
      ApplyRun<kKind>(in + o * from.outer_stride + i * from.stride, y,
                      width == 1 ? 0 : -1,
                      std::min(rows, from.length - i) * width,
                      out + o * to.outer_stride + i * to.stride);
    }
  }
}

void BroadcastAny(BroadcastKind kind, const float* in, const Block& from,
                  const float* operands, float* out, const Block& to) {
  using enum BroadcastKind;
  (kind == kSubtract ? BroadcastAs<kSubtract>
   : kind == kMultiply
       ? BroadcastAs<kMultiply>
       : BroadcastAs<kExpOfExcess>)(in, from, operands, out, to);
}

}  // namespace
}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::reduce {

HWY_EXPORT(BroadcastAny);

void Broadcast(BroadcastKind kind, const float* in, const Block& from,
               const float* operands, float* out, const Block& to) {
  HWY_DYNAMIC_DISPATCH(BroadcastAny)(kind, in, from, operands, out, to);
}

}  // namespace tensord::reduce
#endif
