// Vector arithmetic that gives the same special values on every target.
// Include it after hwy/highway.h, and call it as simd::HWY_NAMESPACE::Exp().

#if defined(TENSORD_KERNELS_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_SIMD_MATH_INL_H_
#undef TENSORD_KERNELS_SIMD_MATH_INL_H_
#else
#define TENSORD_KERNELS_SIMD_MATH_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// x86's maximum and minimum return their second operand if either is NaN.
inline constexpr bool kSecondOperandWins =
    HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2;

// The larger of `bound`, which is not NaN, and `x`; NaN if `x` is.
template <class V>
HWY_INLINE V AtLeast(V bound, V x) {
  if constexpr (kSecondOperandWins) {
    return hn::Max(bound, x);
  }
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
}

// The smaller of `bound`, which is not NaN, and `x`; NaN if `x` is.
template <class V>
HWY_INLINE V AtMost(V bound, V x) {
  if constexpr (kSecondOperandWins) {
    return hn::Min(bound, x);
  }
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
}

// NaN if either operand is. For any type of lane; -0 and +0 count as equal.
template <class V>
HWY_INLINE V MaxOrNan(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::IsNaN(a), a, AtLeast(a, b));
  } else {
    return hn::Max(a, b);
  }
}

template <class V>
HWY_INLINE V MinOrNan(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::IsNaN(a), a, AtMost(a, b));
  } else {
    return hn::Min(a, b);
  }
}

// Minimax for |r| <= (ln 2) / 2, with a relative error of 9.2e-8.
template <class V>
HWY_INLINE V ExpNearZero(V r) {
  const hn::DFromV<V> d;
  V p = hn::MulAdd(r, hn::Set(d, 0.008290293f), hn::Set(d, 0.04189812f));
  p = hn::MulAdd(r, p, hn::Set(d, 0.16667637f));
  p = hn::MulAdd(r, p, hn::Set(d, 0.49999148f));
  p = hn::MulAdd(r, p, hn::Set(d, 0.9999997f));
  return hn::MulAdd(r, p, hn::Set(d, 1.0f));
}

// Exp() for float32 `x` of at most 89, or NaN.
template <class V>
HWY_INLINE V ExpOfBounded(V x) {
  const hn::DFromV<V> d;
  x = AtLeast(hn::Set(d, -104.0f), x);  // From here down the result is 0.

  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n into the low bits.
  const V shifter = hn::Set(d, 0x1.8p23f);
  const V shifted = hn::MulAdd(x, hn::Set(d, 1.44269504f), shifter);
  const V n = hn::Sub(shifted, shifter);
  V r = hn::NegMulAdd(n, hn::Set(d, 0.693359375f), x);
  r = hn::NegMulAdd(n, hn::Set(d, -2.12194440e-4f), r);

  const V p = ExpNearZero(r);

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(p, n);
#else
  // 2^n may not be a normal float, but its two halves are. Shifting them into
  // the exponent drops the shifter's own bits.
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto both = hn::Add(hn::BitCast(du, shifted), hn::Set(du, 2 * 127));
  const auto half = hn::ShiftRight<1>(both);
  return hn::Mul(hn::Mul(p, hn::BitCast(d, hn::ShiftLeft<23>(half))),
                 hn::BitCast(d, hn::ShiftLeft<23>(hn::Sub(both, half))));
#endif
}

// e^x for float32, within 3 ulp. It overflows to infinity, underflows gradually
// to 0, keeps NaN, and gives exactly 1 for 0.
template <class V>
HWY_INLINE V Exp(V x) {
  return ExpOfBounded(AtMost(hn::Set(hn::DFromV<V>(), 89.0f), x));
}

// Loads a vector of float32, 16-bit floats, or 8- or 16-bit integers.
template <class D, typename T>
HWY_INLINE hn::Vec<D> LoadAsFloat(D d, const T* in) {
  const auto stored = hn::LoadU(hn::Rebind<T, D>(), in);
  if constexpr (std::is_same_v<T, float>) {
    return stored;
  } else if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored));
  } else if constexpr (std::is_same_v<T, hwy::bfloat16_t> ||
                       (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)) {
    return hn::PromoteTo(d, stored);
  } else {
    // Highway's emulation takes float16's infinities and NaN for numbers from
    // 2^16 up, so those get float32's largest exponent.
    const auto wide = hn::PromoteTo(d, stored);
    return hn::IfThenElse(hn::Ge(hn::Abs(wide), hn::Set(d, 0x1p16f)),
                          hn::Or(wide, hn::Inf(d)), wide);
  }
}

// Stores a vector as float32 or 16-bit floats, rounding to nearest even.
template <class D, typename T>
HWY_INLINE void StoreFromFloat(hn::Vec<D> v, D, T* out) {
  const hn::Rebind<T, D> stored;
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(v, stored, out);
  } else {
    hn::StoreU(hn::DemoteTo(stored, v), stored, out);
  }
}

}  // namespace tensord::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_SIMD_MATH_INL_H_
