#include "kernels/attention/weigh.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/weigh.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::attention::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

using D = hn::CappedTag<float, 16>;
using V = hn::Vec<D>;

// For x up to 0, or NaN. What would be under 1e-37 is 0, since products of such
// numbers are slow.
HWY_INLINE V ExpOfNegative(V x) {
  const D d;
  const hn::RebindToUnsigned<D> bits;
  // x = n ln 2 + r. The shifter leaves n + 127 in the low bits. Where one
  // constant for ln 2 is not exact enough, the result is too small to matter.
  const V shifter = hn::Set(d, 0x1.8p23f + 127);
  const V shifted = hn::MulAdd(x, hn::Set(d, 1.44269504f), shifter);
  const V r =
      hn::NegMulAdd(hn::Sub(shifted, shifter), hn::Set(d, 0.69314718f), x);
  const V power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -85)),
                            hn::Mul(math::ExpNearZero(r), power));
}

template <bool kBiased>
HWY_INLINE float WeighRow(float* scores, int64_t count, float scale,
                          const float* bias, float low) {
  const D d;
  const int64_t lanes = hn::Lanes(d), whole = count / lanes * lanes;
  const V lowest = hn::Set(d, -std::numeric_limits<float>::infinity());
  const V factor = hn::Set(d, scale);
  const auto biased = [&](V score, V term) HWY_ATTR {
    return hn::IfThenElse(hn::Lt(term, hn::Set(d, low)), term,
                          hn::MulAdd(score, factor, term));
  };
  V largest = lowest;
  HWY_UNROLL(2)
  for (int64_t i = 0; i < whole; i += lanes) {
    const V score = hn::LoadU(d, scores + i);
    const V x = kBiased ? biased(score, hn::LoadU(d, bias + i))
                        : hn::Mul(score, factor);
    hn::StoreU(x, d, scores + i);
    largest = hn::Max(largest, x);
  }
  if (const int64_t rest = count - whole; rest > 0) {
    const V x = hn::IfThenElse(
        hn::FirstN(d, rest),
        biased(hn::LoadU(d, scores + whole),
               kBiased ? hn::LoadN(d, bias + whole, rest) : hn::Zero(d)),
        lowest);
    hn::StoreU(x, d, scores + whole);
    largest = hn::Max(largest, x);
  }
  largest = hn::MaxOfLanes(d, largest);
  V sum = hn::Zero(d);
  const auto weigh = [&](int64_t i) HWY_ATTR {
    return ExpOfNegative(hn::Sub(hn::LoadU(d, scores + i), largest));
  };
  int64_t i = 0;
  for (; i + 3 * lanes < count; i += 4 * lanes) {
    const V a = weigh(i), b = weigh(i + lanes), c = weigh(i + 2 * lanes),
            e = weigh(i + 3 * lanes);
    hn::StoreU(a, d, scores + i);
    hn::StoreU(b, d, scores + i + lanes);
    hn::StoreU(c, d, scores + i + 2 * lanes);
    hn::StoreU(e, d, scores + i + 3 * lanes);
    sum = hn::Add(sum, hn::Add(hn::Add(a, b), hn::Add(c, e)));
  }
  for (; i < count; i += lanes) {
    const V weight = weigh(i);
    hn::StoreU(weight, d, scores + i);
    sum = hn::Add(sum, weight);
  }
  return hn::ReduceSum(d, sum);
}

HWY_FLATTEN float WeighAny(float* scores, int64_t count, float scale,
                           const float* bias, float low) {
  return bias == nullptr ? WeighRow<false>(scores, count, scale, bias, low)
                         : WeighRow<true>(scores, count, scale, bias, low);
}

int64_t CountLanes() { return hn::Lanes(D()); }

void Scale(float* row, int64_t count, float factor) {
  const D d;
  const int64_t lanes = hn::Lanes(d);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(hn::Mul(hn::LoadU(d, row + i), hn::Set(d, factor)), d, row + i);
  }
  for (; i < count; ++i) row[i] *= factor;
}

}  // namespace
}  // namespace tensord::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::attention {

HWY_EXPORT(WeighAny);
HWY_EXPORT(Scale);
HWY_EXPORT(CountLanes);

int64_t VectorLanes() { return HWY_DYNAMIC_DISPATCH(CountLanes)(); }

float Weigh(float* scores, int64_t count, float scale, const float* bias,
            float low) {
  return HWY_DYNAMIC_DISPATCH(WeighAny)(scores, count, scale, bias, low);
}

void ScaleRow(float* row, int64_t count, float factor) {
  HWY_DYNAMIC_DISPATCH(Scale)(row, count, factor);
}

}  // namespace tensord::attention
#endif
