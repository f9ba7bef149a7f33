#include "kernels/reduce/steps.h"

#include <cfenv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/simd/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/steps.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After highway.h.
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The step that applies `kFunction` to each element.
template <typename T, auto kFunction>
void Map(const void* source, int64_t count, const Operands& shared,
         void* destination) {
  const Operands operands = shared;  // No store can alias a copy.
  const auto* in = static_cast<const T*>(source);
  auto* out = static_cast<decltype(kFunction(T(), operands))*>(destination);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = kFunction(in[i], operands);
}

template <typename From, typename To>
HWY_INLINE To Cast(From x, const Operands&) {
  return static_cast<To>(x);
}

// Integers come as unsigned, so that they wrap around.
template <typename T>
HWY_INLINE T Abs(T x, const Operands&) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_signed_t<T>>(x) < 0 ? -x : x;
  } else {
    return std::abs(x);
  }
}

template <typename T>
HWY_INLINE T Square(T x, const Operands&) {
  return x * x;
}

template <typename T>
HWY_INLINE T Affine(T x, const Operands& with) {
  return (x - static_cast<T>(with.real[0])) * static_cast<T>(with.real[1]) /
         static_cast<T>(with.real[2]);
}

template <typename T>
HWY_INLINE T Sqrt(T x, const Operands&) {
  return std::sqrt(x);
}

template <typename T>
HWY_INLINE T Reciprocal(T x, const Operands&) {
  return 1 / x;
}

HWY_INLINE double Log(double x, const Operands&) { return std::log(x); }

void LogOfFloats(const void* source, int64_t count, const Operands&,
                 void* destination) {
  const hn::ScalableTag<float> d;
  const auto* in = static_cast<const float*>(source);
  auto* out = static_cast<float*>(destination);
  const auto zero = hn::Zero(d);
  const auto infinity = hn::Inf(d);
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto x = hn::LoadN(d, in + i, count - i);
    // Highway's logarithm is for positive finite numbers.
    const auto usual = hn::And(hn::Gt(x, zero), hn::Lt(x, infinity));
    const auto special =
        hn::IfThenElse(hn::Eq(x, zero), hn::Neg(infinity),
                       hn::IfThenElse(hn::Lt(x, zero), hn::NaN(d), x));
    const auto log = hn::Log(d, hn::IfThenElse(usual, x, hn::Set(d, 1)));
    hn::StoreN(hn::IfThenElse(usual, log, special), d, out + i, count - i);
  }
}

HWY_INLINE int32_t Quantize(double x, const Operands& with) {
  constexpr double kJustUnderHalf = 0x1.fffffffffffffp-2;
  x = std::isnan(x) ? 0 : x;
  x = x < with.real[0] ? with.real[0] : x;
  x = x > with.real[1] ? with.real[1] : x;
  return static_cast<int32_t>(x + std::copysign(kJustUnderHalf, x)) +
         static_cast<int32_t>(with.integer[0]);
}

HWY_INLINE int64_t Divide(int64_t x, const Operands& with) {
  return x / with.integer[0];
}

void Bounded(const void* source, int64_t count, const Operands& with,
             void* destination) {
  const auto* in = static_cast<const int64_t*>(source);
  auto* out = static_cast<int64_t*>(destination);
  const int64_t low = with.integer[0];
  const int64_t high = with.integer[1];
  int64_t outside = 0;
#pragma omp simd reduction(| : outside)
  for (int64_t i = 0; i < count; ++i) {
    outside |= (in[i] < low) | (in[i] > high);
    out[i] = in[i];
  }
  if (outside != 0) std::feraiseexcept(FE_OVERFLOW);
}

template <typename Key>
HWY_INLINE Key DecodeInteger(Key x, const Operands& with) {
  return x ^ static_cast<Key>(with.integer[0]);
}

template <typename Key>
HWY_INLINE Key DecodeFloat(Key x, const Operands& with) {
  using Bits = std::make_unsigned_t<Key>;
  x = DecodeInteger<Key>(
      static_cast<Bits>(x) + static_cast<Bits>(with.integer[1]), with);
  return x < 0 ? x ^ std::numeric_limits<Key>::max() : x;
}

template <typename Key>
HWY_INLINE Key LowestTie(Key x, const Operands& with) {
  const auto top = static_cast<Key>(with.integer[0]);
  const auto low = static_cast<Key>(with.integer[1]);
  const auto high = static_cast<Key>(with.integer[2]);
  const Key ceiling = x <= high ? low : top;
  return x < ceiling ? x : ceiling;
}

template <typename Key>
HWY_INLINE uint8_t Differs(Key x, const Operands& with) {
  return x != static_cast<Key>(with.integer[0]);
}

template <typename Key>
StepFunction FindIntegerStep(StepKind kind) {
  using enum StepKind;
  using Bits = std::make_unsigned_t<Key>;
  if constexpr (sizeof(Key) >= 4) {
    if (kind == kAbs) return &Map<Bits, Abs<Bits>>;
    if (kind == kSquare) return &Map<Bits, Square<Bits>>;
  }
  if (kind == kDivide) return &Map<int64_t, Divide>;
  if (kind == kBounded) return &Bounded;
  if (kind == kDecodeInteger) return &Map<Key, DecodeInteger<Key>>;
  if (kind == kDecodeFloat) return &Map<Key, DecodeFloat<Key>>;
  if (kind == kLowestTie) return &Map<Key, LowestTie<Key>>;
  return &Map<Key, Differs<Key>>;
}

template <typename T>
StepFunction FindFloatStep(StepKind kind) {
  using enum StepKind;
  if (kind == kAbs) return &Map<T, Abs<T>>;
  if (kind == kSquare) return &Map<T, Square<T>>;
  if (kind == kAffine) return &Map<T, Affine<T>>;
  if (kind == kSqrt) return &Map<T, Sqrt<T>>;
  if (kind == kReciprocal) return &Map<T, Reciprocal<T>>;
  if (kind == kQuantize) return &Map<double, Quantize>;
  return sizeof(T) == 4 ? &LogOfFloats : &Map<double, Log>;
}

StepFunction FindStepOf(StepKind kind, DType input) {
  if (input == DType::kFloat32) return FindFloatStep<float>(kind);
  if (input == DType::kFloat64) return FindFloatStep<double>(kind);
  if (Width(input) == 1) return FindIntegerStep<int8_t>(kind);
  if (Width(input) == 2) return FindIntegerStep<int16_t>(kind);
  if (Width(input) == 4) return FindIntegerStep<int32_t>(kind);
  return FindIntegerStep<int64_t>(kind);
}

template <DType kFrom>
void Widen(const void* in, int64_t count, const Operands&, void* out) {
  simd::WidenToFloat(kFrom, static_cast<const std::byte*>(in), count,
                     static_cast<float*>(out));
}

template <DType kTo>
void Narrow(const void* in, int64_t count, const Operands&, void* out) {
  simd::NarrowFromFloat(kTo, static_cast<const float*>(in), count,
                        static_cast<std::byte*>(out));
}

template <typename From, typename To>
constexpr StepFunction kCast = &Map<From, Cast<From, To>>;

StepFunction FindCastOf(DType from, DType to) {
  using enum DType;
  struct Entry {
    DType from;
    DType to;
    StepFunction function;
  };
  static constexpr Entry kCasts[] = {
      {kUint8, kInt32, kCast<uint8_t, int32_t>},
      {kInt8, kInt32, kCast<int8_t, int32_t>},
      {kUint16, kInt32, kCast<uint16_t, int32_t>},
      {kInt16, kInt32, kCast<int16_t, int32_t>},
      {kUint32, kInt64, kCast<uint32_t, int64_t>},
      {kInt32, kInt64, kCast<int32_t, int64_t>},
      {kInt64, kInt32, kCast<int64_t, int32_t>},
      {kInt32, kInt16, kCast<int32_t, int16_t>},
      {kInt32, kInt8, kCast<int32_t, int8_t>},
      {kInt16, kInt8, kCast<int16_t, int8_t>},
      {kInt32, kFloat64, kCast<int32_t, double>},
      {kInt64, kFloat64, kCast<int64_t, double>},
      {kFloat32, kInt32, kCast<float, int32_t>},
      {kFloat64, kInt32, kCast<double, int32_t>},
      {kFloat32, kFloat64, kCast<float, double>},
      {kFloat64, kFloat32, kCast<double, float>},
      {kUint8, kFloat32, &Widen<kUint8>},
      {kInt8, kFloat32, &Widen<kInt8>},
      {kUint16, kFloat32, &Widen<kUint16>},
      {kInt16, kFloat32, &Widen<kInt16>},
      {kFloat16, kFloat32, &Widen<kFloat16>},
      {kBfloat16, kFloat32, &Widen<kBfloat16>},
      {kFloat32, kFloat16, &Narrow<kFloat16>},
      {kFloat32, kBfloat16, &Narrow<kBfloat16>},
  };
  for (const Entry& entry : kCasts) {
    if (entry.from == from && entry.to == to) return entry.function;
  }
  return nullptr;
}

}  // namespace
}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::reduce {

HWY_EXPORT(FindStepOf);
HWY_EXPORT(FindCastOf);

StepFunction FindStep(StepKind kind, DType input) {
  return HWY_DYNAMIC_DISPATCH(FindStepOf)(kind, input);
}

StepFunction FindCast(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(FindCastOf)(from, to);
}

}  // namespace tensord::reduce
#endif
