// The codecs of AVERAGE, LP and RMS.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/pool/codec.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/sum_codec.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/pool/codec-inl.h"
#include "kernels/pool/combine-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {
namespace {

// Exact.
template <typename T, typename S>
HWY_INLINE Vec<T> LoadAs(const S* in) {
  const Tag<T> d;
  if constexpr (std::is_same_v<S, T>) {
    return hn::LoadU(d, in);
  } else if constexpr (std::is_same_v<T, float>) {
    return math::LoadAsFloat(d, in);
  } else if constexpr (std::is_integral_v<T> || sizeof(S) == 4) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<S, Tag<T>>(), in));
  } else {
    return hn::PromoteTo(d, math::LoadAsFloat(hn::Rebind<float, Tag<T>>(), in));
  }
}

template <typename S, typename T>
struct Widened {
  using Stored = S;
  static constexpr double kCycles = 1.5;

  HWY_INLINE explicit Widened(const Encoding& encoding)
      : bias(hn::Set(Tag<T>(), encoding.bias)) {}
  HWY_INLINE Vec<T> operator()(const S* in, int64_t) const {
    return AnyFloat<S> ? LoadAs<T>(in) : hn::Sub(LoadAs<T>(in), bias);
  }

  Vec<T> bias;
};

template <typename S, typename T>
struct Squared {
  using Stored = S;
  static constexpr double kCycles = 1.5;

  HWY_INLINE explicit Squared(const Encoding&) {}
  HWY_INLINE Vec<T> operator()(const S* in, int64_t) const {
    const Vec<T> v = LoadAs<T>(in);
    return hn::Mul(v, v);
  }
  HWY_INLINE Vec<T> AddTo(Vec<T> total, const S* in) const {
    const Vec<T> v = LoadAs<T>(in);
    return hn::MulAdd(v, v, total);
  }
};

// The natural logarithm of a positive, finite `x`.
HWY_INLINE Vec<float> Log(Vec<float> x) {
  const Tag<float> d;
  const Tag<int32_t> di;
  const auto denormal = hn::Lt(x, hn::Set(d, 0x1p-126f));
  x = hn::Mul(x, hn::IfThenElse(denormal, hn::Set(d, 0x1p24f), hn::Set(d, 1)));

  // x = 2^n m, with m within a factor of sqrt(2) of 1.
  const auto n = hn::ShiftRight<23>(
      hn::Sub(hn::BitCast(di, x), hn::BitCast(di, hn::Set(d, 0.70710678f))));
  const auto m =
      hn::BitCast(d, hn::Sub(hn::BitCast(di, x), hn::ShiftLeft<23>(n)));

  // log m = 2 (z + z^3 / 3 + z^5 / 5 + ...).
  const auto z = hn::Div(hn::Sub(m, hn::Set(d, 1)), hn::Add(m, hn::Set(d, 1)));
  const auto zz = hn::Mul(z, z);
  auto series = hn::MulAdd(zz, hn::Set(d, 2.0f / 7), hn::Set(d, 2.0f / 5));
  series = hn::MulAdd(zz, series, hn::Set(d, 2.0f / 3));
  series = hn::MulAdd(zz, series, hn::Set(d, 2));
  const auto exponent = hn::Sub(hn::ConvertTo(d, n),
                                hn::IfThenElseZero(denormal, hn::Set(d, 24)));
  return hn::MulAdd(exponent, hn::Set(d, 0.69314718f), hn::Mul(z, series));
}

// |x|^power.
template <typename T>
HWY_NOINLINE Vec<T> Power(Vec<T> x, double power) {
  const Tag<T> d;
  x = hn::Abs(x);
  if (power <= 8 && power == static_cast<int>(power)) {
    auto product = x;
    for (int i = 1; i < power; ++i) product = hn::Mul(product, x);
    return product;
  }
  if constexpr (std::is_same_v<T, float>) {
    // The others are their own powers, and must not raise a range error.
    const auto ordinary = hn::And(hn::IsFinite(x), hn::Ne(x, hn::Zero(d)));
    const auto log = Log(hn::IfThenElse(ordinary, x, hn::Set(d, 1)));
    return hn::IfThenElse(ordinary, math::Exp(hn::Mul(log, hn::Set(d, power))),
                          x);
  } else {
    T lanes[kLanes<T>];
    hn::StoreU(x, d, lanes);
    for (T& lane : lanes) lane = std::pow(lane, power);
    return hn::LoadU(d, lanes);
  }
}

template <typename S, typename T>
struct Raised {
  using Stored = S;
  static constexpr double kCycles = 30;

  HWY_INLINE explicit Raised(const Encoding& encoding)
      : power(encoding.power) {}
  HWY_INLINE Vec<T> operator()(const S* in, int64_t) const {
    const Vec<T> v = LoadAs<T>(in);
    return power == 1 ? hn::Abs(v) : Power<T>(v, power);
  }

  double power;
};

// Integers round to nearest.
template <class D, typename S>
HWY_INLINE void StoreAs(hn::Vec<D> v, D d, S* out) {
  const hn::Rebind<S, D> stored;
  const hn::Rebind<float, D> floats;
  const hn::Rebind<int32_t, D> integers;
  if constexpr (std::is_same_v<S, hn::TFromD<D>>) {
    hn::StoreU(v, d, out);
  } else if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    if constexpr (AnyFloat<S>) {
      math::StoreFromFloat(v, d, out);
    } else {
      hn::StoreU(hn::DemoteTo(stored, hn::NearestInt(v)), stored, out);
    }
  } else if constexpr (AnyFloat<S>) {
    StoreAs(hn::DemoteTo(floats, v), floats, out);
  } else if constexpr (sizeof(S) == 4) {
    hn::StoreU(hn::DemoteTo(stored, hn::Round(v)), stored, out);
  } else {
    hn::StoreU(hn::DemoteTo(stored, hn::DemoteTo(integers, hn::Round(v))),
               stored, out);
  }
}

bool IsPowerOfTwo(double x) {
  return (std::bit_cast<uint64_t>(x) & hwy::MantissaMask<double>()) == 0;
}

// Divides sums of type T, and stores them as S.
template <typename T, typename S>
struct Quotients {
  using In = T;
  using Out = S;

  // Rounding a large integer sum's quotient takes more digits than a float has.
  using Real = std::conditional_t<std::is_same_v<T, int16_t>, float,
                                  std::conditional_t<AnyFloat<S>, T, double>>;
  static constexpr int64_t kStep = kLanes<Real>;

  // Growing a quotient by a few units in its last place takes a half, and
  // nothing less, past the middle: rounding to nearest then goes away from 0.
  static constexpr Real kNudge =
      AnyFloat<S> ? 1 : 1 + 4 * std::numeric_limits<Real>::epsilon();

  HWY_INLINE explicit Quotients(const Decoding& decoding)
      : divisor(hn::Set(Tag<Real>(), decoding.divisor)),
        reciprocal(hn::Set(Tag<Real>(), kNudge / decoding.divisor)),
        bias(hn::Set(Tag<Real>(), decoding.bias)),
        table(decoding.divisors),
        root(AnyFloat<S> && decoding.take_square_root),
        // A float average divides truly, so that a mean of equals is exact.
        multiplies(!table && (!std::is_same_v<S, Real> || root ||
                              IsPowerOfTwo(decoding.divisor))) {}

  HWY_INLINE void operator()(const In* in, int64_t i, Out* out) const {
    const Tag<Real> d;
    auto v = LoadAs<Real>(in + i);
    const auto by = table ? hn::Mul(LoadAs<Real>(table + i), divisor) : divisor;
    if constexpr (!AnyFloat<S>) {
      v = hn::MulAdd(bias, by, v);
    }
    v = multiplies ? hn::Mul(v, reciprocal)
                   : hn::Mul(hn::Div(v, by), hn::Set(d, kNudge));
    StoreAs(root ? hn::Sqrt(v) : v, d, out + i);
  }

  bool only_scales() const
    requires AnyFloat<S>
  {
    return multiplies && !root;
  }

  HWY_INLINE void Scale(const In* in, int64_t i, Out* out) const {
    StoreAs(hn::Mul(LoadAs<Real>(in + i), reciprocal), Tag<Real>(), out + i);
  }

  Vec<Real> divisor;
  Vec<Real> reciprocal;
  Vec<Real> bias;
  const float* table;
  bool root;
  bool multiplies;
};

template <typename S, typename T>
Codec CodecOf(DType accumulator, bool magnitudes, double power) {
  Codec codec = {.microkernels = SumMicrokernels(accumulator),
                 .decode = kConversion<Quotients<T, S>>};
  // Whether T is the type that short windows of S are added up in.
  constexpr bool kUsual = sizeof(T) == 2 * sizeof(S) && sizeof(T) <= 4;
  if constexpr (!std::is_same_v<S, T>) {
    constexpr bool kCommon = kUsual && (AnyFloat<S> || sizeof(S) == 1);
    codec.encode = DirectLoopsOf<Sum<T>, Widened<S, T>,
                                 kCommon ? Use::kCommon : Use::kRare>();
  }
  if constexpr (AnyFloat<S>) {
    if (magnitudes) {
      codec.encode = DirectLoopsOf<Sum<T>, Raised<S, T>, Use::kRare>();
    }
    if constexpr (kUsual || std::is_same_v<S, T>) {
      constexpr Use kUse = std::is_same_v<S, float> ? Use::kCommon : Use::kRare;
      if (power == 2)
        codec.encode = DirectLoopsOf<Sum<T>, Squared<S, T>, kUse>();
    }
    if (power != 1 && power != 2) {
      codec.root = DirectLoopsOf<Sum<T>, Raised<T, T>, Use::kRare>().runs;
    }
  }
  return codec;
}

Codec SumCodec(DType dtype, DType accumulator, bool magnitudes, double power) {
  return VisitDType(dtype, [&]<typename S>() -> Codec {
    if constexpr (sizeof(S) == 1) {
      if (accumulator == DType::kInt16) {
        return CodecOf<S, int16_t>(accumulator, magnitudes, power);
      }
    }
    if constexpr (sizeof(S) <= 2 || std::is_same_v<S, float>) {
      if (accumulator == DType::kFloat32) {
        return CodecOf<S, float>(accumulator, magnitudes, power);
      }
    }
    if constexpr (AnyFloat<S> || sizeof(S) <= 4) {
      return CodecOf<S, double>(accumulator, magnitudes, power);
    }
    return {};
  });
}

}  // namespace
}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::pool {

HWY_EXPORT(SumCodec);

Codec SumCodec(DType dtype, DType accumulator, bool magnitudes, double power) {
  return HWY_DYNAMIC_DISPATCH(SumCodec)(dtype, accumulator, magnitudes, power);
}

}  // namespace tensord::pool
#endif
