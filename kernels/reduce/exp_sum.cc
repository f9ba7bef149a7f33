#include "kernels/reduce/exp_sum.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/exp_sum.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr int64_t kN = hn::MaxLanes(D());
constexpr int64_t kStep = 4 * kN;
static_assert(kStep <= kShortestExpSum);

// A piece stays in the L1 cache between its two passes, and is short enough to
// add up in float32. The last one may be up to twice as long.
constexpr int64_t kPiece = std::min<int64_t>(2048, 64 * kStep);

// NaN if any element is.
template <typename T>
HWY_INLINE float Largest(const T* in, int64_t count) {
  const D d;
  V largest = hn::Neg(hn::Inf(d));
  auto nans = hn::MaskFalse(d);
  for (int64_t next = 0; next < count; next += kStep) {
    const T* const at = in + std::min(next, count - kStep);
    V v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) v[k] = math::LoadAsFloat(d, at + k * kN);
    nans = hn::Or(
        nans, hn::Or(hn::IsEitherNaN(v[0], v[1]), hn::IsEitherNaN(v[2], v[3])));
    largest =
        hn::Max(largest, hn::Max(hn::Max(v[0], v[1]), hn::Max(v[2], v[3])));
  }
  return hn::AllFalse(d, nans) ? hn::ReduceMax(d, largest)
                               : std::numeric_limits<float>::quiet_NaN();
}

// Adds e^x onto `sum`, for x of at most 0. The sum will be at least 1, so small
// terms need neither all their digits nor a gradual underflow.
HWY_INLINE V AddExp(V x, V sum) {
  const D d;
  const hn::RebindToUnsigned<D> du;
  const V log2_e = hn::Set(d, 1.44269504f);
  x = hn::Max(x, hn::Set(d, -64.0f));
  // x = (n + f) ln 2. The shifter rounds n into the low bits, and biases it as
  // an exponent.
  const V shifter = hn::Set(d, 0x1.8p23f + 127);
  const V shifted = hn::MulAdd(x, log2_e, shifter);
  const V f = hn::MulAdd(x, log2_e, hn::Sub(shifter, shifted));
  // Minimax for 2^f with |f| <= 1/2, with a relative error of 9.2e-8.
  V p = hn::MulAdd(f, hn::Set(d, 0.0013264692f), hn::Set(d, 0.0096715567f));
  p = hn::MulAdd(f, p, hn::Set(d, 0.05550734f));
  p = hn::MulAdd(f, p, hn::Set(d, 0.24022241f));
  p = hn::MulAdd(f, p, hn::Set(d, 0.69314697f));
  p = hn::MulAdd(f, p, hn::Set(d, 1.0f));
  return hn::MulAdd(
      p, hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(du, shifted))), sum);
}

// The sum of e^(x - largest), which is finite.
template <typename T>
HWY_INLINE float SumOfExps(const T* in, int64_t count, float largest) {
  const D d;
  const auto excess = [&](int64_t i) HWY_ATTR {
    return hn::Sub(math::LoadAsFloat(d, in + i), hn::Set(d, largest));
  };
  V sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      // The memory would be idle otherwise.
      if (k * kN * sizeof(T) % 64 == 0)
        __builtin_prefetch(in + count + i + k * kN);
      sums[k] = AddExp(excess(i + k * kN), sums[k]);
    }
  }
  V sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  for (; i < count; i += kN) {
    const int64_t at = std::min(i, count - kN);
    sum = hn::IfThenElse(hn::FirstN(d, i - at), sum, AddExp(excess(at), sum));
  }
  return hn::ReduceSum(d, sum);
}

template <typename T>
float ExpSum(const void* elements, int64_t count) {
  const T* in = static_cast<const T*>(elements);
  float largest = -std::numeric_limits<float>::infinity();
  double sum = 0;  // Of e^(x - largest).
  for (int64_t length = 0; count > 0; count -= length, in += length) {
    length = count < 2 * kPiece ? count : kPiece;
    const float piece = Largest(in, length);
    if (std::isnan(piece)) return piece;
    if (piece > largest) {
      if (sum > 0) sum *= std::exp(static_cast<double>(largest) - piece);
      largest = piece;
    }
    if (std::isfinite(largest)) sum += SumOfExps(in, length, largest);
  }
  return std::isfinite(largest) ? largest + std::log(sum) : largest;
}

ExpSumFunction FindExpSumOf(DType dtype) {
  if (dtype == DType::kFloat32) return ExpSum<float>;
  if (dtype == DType::kFloat16) return ExpSum<hwy::float16_t>;
  return dtype == DType::kBfloat16 ? ExpSum<hwy::bfloat16_t> : nullptr;
}

}  // namespace
}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::reduce {

HWY_EXPORT(FindExpSumOf);

ExpSumFunction FindExpSum(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindExpSumOf)(dtype);
}

}  // namespace tensord::reduce
#endif
