// Vector loops for the transcendental functions and activations of float32.

#include <cmath>

#include "kernels/elementwise/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/simd_math.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// The rest build on it.
#include "hwy/contrib/math/math-inl.h"
#include "kernels/elementwise/activations-inl.h"
#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

struct Exp {
  template <class D, class V>
  static HWY_INLINE V Apply(D, V x, V, V) {
    return math::Exp(x);
  }
};

struct Log {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    // Highway's is for finite, positive numbers only.
    V log = hn::IfThenElse(hn::IsFinite(x), hn::Log(d, x), x);
    log = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(hn::Inf(d)), log);
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::NaN(d), log);
  }
};

struct Expm1 {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    // Highway's is for finite numbers only, and loses the sign of a zero.
    const V bounded = math::AtMost(hn::Set(d, 89), x);
    return hn::IfThenElse(hn::IsNaN(x), x,
                          hn::CopySign(hn::Expm1(d, bounded), x));
  }
};

struct Atan {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    return hn::Atan(d, x);
  }
};

// Highway's sine and cosine hold for a few thousand turns. Any lane beyond that
// goes to the C library, which reduces its argument exactly.
template <ElementOp op>
struct Sinusoid {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    const auto near = hn::Le(hn::Abs(x), hn::Set(d, 8192));
    const V angle = hn::IfThenElseZero(near, x);
    const V y = op == ElementOp::kSin ? hn::IfThenElse(hn::Eq(x, hn::Zero(d)),
                                                       x, hn::Sin(d, angle))
                                      : hn::Cos(d, angle);
    if (HWY_LIKELY(hn::AllTrue(d, near))) return y;
    HWY_ALIGN float lanes[hn::MaxLanes(D())];
    hn::Store(x, d, lanes);
    for (float& lane : lanes) {
      lane = op == ElementOp::kSin ? std::sin(lane) : std::cos(lane);
    }
    return hn::IfThenElse(near, y, hn::Load(d, lanes));
  }
};

// e^(y log |x|) magnifies the logarithm's error, so it is computed in float64.
// The special cases are those of C's pow().
struct Pow {
  template <class D, class Floats, class V>
  static HWY_INLINE Floats Apply(D narrow, Floats base, V y, V) {
    const hn::DFromV<V> d;
    const V zero = hn::Zero(d);
    const V x = hn::PromoteTo(d, base);
    const V log = Log::Apply(d, hn::Abs(x), zero, zero);
    const V product = hn::IfThenZeroElse(
        hn::Or(hn::Eq(y, zero), hn::Eq(log, zero)), hn::Mul(y, log));
    const V limit = hn::Set(d, 128);  // e^128 is far beyond float32.
    V power = hn::Exp(d, hn::Clamp(product, hn::Neg(limit), limit));

    const auto whole = hn::Eq(hn::Trunc(y), y);
    const V half = hn::Mul(y, hn::Set(d, 0.5));
    const auto odd = hn::AndNot(hn::Eq(hn::Trunc(half), half), whole);
    power = hn::IfThenElse(odd, hn::CopySign(power, x), power);
    const auto imaginary =
        hn::AndNot(whole, hn::And(hn::Lt(x, zero), hn::IsFinite(x)));
    return hn::DemoteTo(narrow,
                        hn::IfThenElse(hn::Or(imaginary, hn::IsNaN(product)),
                                       hn::NaN(d), power));
  }
};

struct Square {
  template <class D, class V>
  static HWY_INLINE V Apply(D, V x, V, V) {
    return hn::Mul(x, x);
  }
};

struct Cube {
  template <class D, class V>
  static HWY_INLINE V Apply(D, V x, V, V) {
    return hn::Mul(hn::Mul(x, x), x);
  }
};

// Unlike the square root, this is positive for -0 and for minus infinity.
struct PowHalf {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V x, V, V) {
    return hn::Abs(hn::IfThenElse(hn::IsInf(x), hn::Inf(d), hn::Sqrt(x)));
  }
};

void UniformPow(void* out, int64_t count, const void* a, const void* b,
                const void* c) {
  const double exponent = *static_cast<const double*>(b);
  if (exponent == 2) return Map<Square, float>(out, count, a, a, a);
  if (exponent == 3) return Map<Cube, float>(out, count, a, a, a);
  if (exponent == 0.5) return Map<PowHalf, float>(out, count, a, a, a);
  Map<Pow, float, float, double>(out, count, a, b, c);
}

Loop ChoosePow(bool uniform) {
  return uniform ? UniformPow : Map<Pow, float, float, double>;
}

Loop FindMath(ElementOp op) {
  using enum ElementOp;
  // clang-format off
  switch (op) {
    case kExp:       return Map<Exp, float>;
    case kLog:       return Map<Log, float>;
    case kSigmoid:   return MapAbreast<Sigmoid>;
    case kExpm1:     return Map<Expm1, float>;
    case kErf:       return Map<Erf, float>;
    case kTanh:      return Map<Tanh, float>;
    case kSin:       return Map<Sinusoid<kSin>, float>;
    case kCos:       return Map<Sinusoid<kCos>, float>;
    case kAtan:      return Map<Atan, float>;
    case kGelu:      return MapAbreast<Gelu<kNormalTailRoot>>;
    case kGeluTanh:  return MapAbreast<Gelu<kTanhTailRoot>>;
    case kSilu:      return MapAbreast<Silu>;
    case kHardSwish: return MapAbreast<HardSwish>;
    case kSoftplus:  return Map<Softplus, float>;
    case kPRelu:     return Map<PRelu, float>;
    default:         return nullptr;
  }
  // clang-format on
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

HWY_EXPORT(ChoosePow);
HWY_EXPORT(FindMath);

Loop FindSimdMathLoop(ElementOp op, DType dtype) {
  return dtype == DType::kFloat32 ? HWY_DYNAMIC_DISPATCH(FindMath)(op)
                                  : nullptr;
}

Loop SimdPowLoop(bool uniform) {
  return HWY_DYNAMIC_DISPATCH(ChoosePow)(uniform);
}

}  // namespace tensord::elementwise
#endif  // HWY_ONCE
