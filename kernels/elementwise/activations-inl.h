// The activations of networks, as functions of float32 vectors for Map().
// Include it after hwy/highway.h.

#if defined(TENSORD_KERNELS_ELEMENTWISE_ACTIVATIONS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_ELEMENTWISE_ACTIVATIONS_INL_H_
#undef TENSORD_KERNELS_ELEMENTWISE_ACTIVATIONS_INL_H_
#else
#define TENSORD_KERNELS_ELEMENTWISE_ACTIVATIONS_INL_H_
#endif

#include <cstddef>

#include "hwy/highway.h"
// The rest build on it.
#include "hwy/contrib/math/math-inl.h"
#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {

// By Horner's rule, from the highest power down.
template <class V, size_t kCount>
HWY_INLINE V Polynomial(const float (&coefficients)[kCount], V x) {
  const hn::DFromV<V> d;
  V sum = hn::Set(d, coefficients[0]);
  HWY_UNROLL(16)
  for (size_t i = 1; i < kCount; ++i) {
    sum = hn::MulAdd(sum, x, hn::Set(d, coefficients[i]));
  }
  return sum;
}

// A distribution's tail Q(a) = P(X > a) falls too steeply for a polynomial, but
// its eighth root does not. That takes neither an exponential nor a division.
//
// The roots below are minimax fits for the error in max(a, 0.7) Q(a). Each
// evaluates to exactly 0 at kTailEnd, with or without fused multiply-adds.
inline constexpr float kTailEnd = 8;

// Of the normal distribution. a Q(a) is within 1e-7.
inline constexpr float kNormalTailRoot[] = {
    -2.9753068e-07f, 7.4859604e-06f, -6.0192175e-05f,
    3.3775446e-05f,  0.0015058153f,  -0.0006739137f,
    -0.031926785f,   -0.09145779f,   0.91700405f};

// Of the one that kGeluTanh puts in its place. a Q(a) is within 4e-7.
inline constexpr float kTanhTailRoot[] = {
    -2.7961873e-08f, 1.1022315e-06f, -1.628204e-05f, 0.00011663137f,
    -0.00042158522f, 0.00057615206f, 0.0010590398f,  -0.00035362138f,
    -0.03198521f,    -0.09145258f,   0.917004f};

// For `a` from 0 to kTailEnd.
template <const auto& kRoot, class V>
HWY_INLINE V Tail(V a) {
  V power = Polynomial(kRoot, a);
  power = hn::Mul(power, power);
  power = hn::Mul(power, power);
  return hn::Mul(power, power);
}

// x P(X < x) = max(x, 0) - |x| Q(|x|), in which nothing cancels.
template <const auto& kRoot>
struct Gelu {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    const V a = math::AtMost(hn::Set(d, kTailEnd), hn::Abs(x));
    return hn::NegMulAdd(a, Tail<kRoot>(a), math::AtLeast(hn::Zero(d), x));
  }
};

// 1 - 2 Q(x sqrt 2), but for where that would cancel.
struct Erf {
  // erf(x) / x in terms of x^2, up to 1. Minimax, within 4e-8.
  static constexpr float kNearZero[] = {-0.00056313834f, 0.004917543f,
                                        -0.026711306f,   0.1128018f,
                                        -0.37612325f,    1.1283791f};

  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    const V one = hn::Set(d, 1);
    const V a = hn::Abs(x);
    const V tail = Tail<kNormalTailRoot>(math::AtMost(
        hn::Set(d, kTailEnd), hn::Mul(a, hn::Set(d, 1.41421356f))));
    const V far = hn::NegMulAdd(hn::Set(d, 2), tail, one);
    const V near = hn::Mul(a, Polynomial(kNearZero, hn::Mul(a, a)));
    return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(a, one), near, far), x);
  }
};

struct Tanh {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(d, x));
  }
};

struct Sigmoid {
  // In terms of e^-|x|, which cannot overflow.
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    const V one = hn::Set(d, 1);
    const V small = math::ExpOfBounded(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one),
                   hn::Add(one, small));
  }
};

struct Silu {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    x = math::AtLeast(hn::Set(d, -89), x);  // The divisor is infinite by then.
    return hn::Div(x, hn::Add(hn::Set(d, 1), math::ExpOfBounded(hn::Neg(x))));
  }
};

struct HardSwish {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    x = math::AtLeast(hn::Set(d, -3), x);
    const V ramp = math::AtMost(hn::Set(d, 6), hn::Add(x, hn::Set(d, 3)));
    return hn::Mul(x, hn::Mul(ramp, hn::Set(d, 1.0f / 6)));
  }
};

struct Softplus {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    const V small = math::ExpOfBounded(hn::Neg(hn::Abs(x)));
    return hn::Add(math::AtLeast(hn::Zero(d), x), hn::Log1p(d, small));
  }
};

struct PRelu {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V slope, V) {
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, slope), x);
  }
};

}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_ELEMENTWISE_ACTIVATIONS_INL_H_
