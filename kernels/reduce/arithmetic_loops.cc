// The loops of loops.h for sums and products.

#include <optional>
#include <type_traits>

#include "kernels/reduce/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/arithmetic_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/reduce/fold-inl.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace {

template <typename From, typename To, Term kTerm = Term::kValue>
struct Sum {
  using In = From;
  using Lane = To;
  using D = hn::ScalableTag<Lane>;
  using V = hn::Vec<D>;

  explicit Sum(const KeyCode&) {}

  static HWY_INLINE V Widened(const In* in) {
    if constexpr (std::is_same_v<In, Lane>) {
      return hn::LoadU(D(), in);
    } else if constexpr (std::is_same_v<Lane, float>) {
      return simd::HWY_NAMESPACE::LoadAsFloat(D(), in);
    } else {
      return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<In, D>(), in));
    }
  }

  HWY_INLINE V Load(const In* in) const {
    const V v = Widened(in);
    if constexpr (kTerm == Term::kMagnitude) {
      return hn::Abs(v);
    }
    if constexpr (kTerm == Term::kSquare) {
      return hn::Mul(v, v);
    }
    return v;
  }
  HWY_INLINE V LoadFour(const In* in, int64_t step) const
    requires(kTerm == Term::kSquare)
  {
    V sum = Load(in);
#pragma GCC unroll 3
    for (int k = 1; k < 4; ++k) {
      const V v = Widened(in + k * step);
      sum = hn::MulAdd(v, v, sum);
    }
    return sum;
  }

  static HWY_INLINE V Identity() { return hn::Zero(D()); }
  static HWY_INLINE V Combine(V a, V b) { return hn::Add(a, b); }
};

template <typename T>
struct Product {
  using In = T;
  using Lane = T;
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  explicit Product(const KeyCode&) {}

  HWY_INLINE V Load(const T* in) const { return hn::LoadU(D(), in); }
  static HWY_INLINE V Identity() { return hn::Set(D(), 1); }
  static HWY_INLINE V Combine(V a, V b) { return hn::Mul(a, b); }
};

// A term goes through at most 128 additions of four vectors or of subtotals,
// and 25 others. Each errs by 2^-24 of the sum of magnitudes, which stays under
// 1e-5 in all.
template <typename In, Term kTerm>
Loops FloatSum() {
  using Op = Sum<In, float, kTerm>;
  return LoopsOf<Op>(
      DType::kFloat32, 4 * 128,
      (128 - kLoadsPerSubtotal) * kLoadsPerSubtotal * 4 * kLanes<Op>);
}

template <Term kTerm>
std::optional<Loops> FindFloatSum(DType input) {
  if (input == DType::kFloat32) return FloatSum<float, kTerm>();
  if constexpr (kTerm != Term::kMagnitude) {
    if (input == DType::kFloat16) return FloatSum<hwy::float16_t, kTerm>();
    if (input == DType::kBfloat16) return FloatSum<hwy::bfloat16_t, kTerm>();
  }
  return std::nullopt;
}

std::optional<Loops> FindSum(Term term, DType input, DType result) {
  using enum DType;
  if (result == kFloat32) {
    return term == Term::kValue    ? FindFloatSum<Term::kValue>(input)
           : term == Term::kSquare ? FindFloatSum<Term::kSquare>(input)
                                   : FindFloatSum<Term::kMagnitude>(input);
  }
  const auto is = [&](DType from, DType to) {
    return term == Term::kValue && input == from && result == to;
  };
  if (is(kUint8, kUint16)) {
    return LoopsOf<Sum<uint8_t, uint16_t>>(result, 256, 256);
  }
  if (is(kInt8, kInt16)) return LoopsOf<Sum<int8_t, int16_t>>(result, 256, 256);
  if (is(kInt8, kInt8)) return LoopsOf<Sum<int8_t, int8_t>>(result);
  if (is(kInt16, kInt16)) return LoopsOf<Sum<int16_t, int16_t>>(result);
  if (is(kInt32, kInt32)) return LoopsOf<Sum<int32_t, int32_t>>(result);
  if (is(kInt32, kInt64)) return LoopsOf<Sum<int32_t, int64_t>>(result);
  if (is(kInt64, kInt64)) return LoopsOf<Sum<int64_t, int64_t>>(result);
  if (is(kFloat64, kFloat64)) {
    return LoopsOf<Sum<double, double>>(result, 8192, 8192);
  }
  return std::nullopt;
}

Loops FindProduct(DType dtype) {
  if (dtype == DType::kInt32) return LoopsOf<Product<int32_t>>(dtype);
  if (dtype == DType::kInt64) return LoopsOf<Product<int64_t>>(dtype);
  return LoopsOf<Product<double>>(dtype);
}

}  // namespace
}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::reduce {

HWY_EXPORT(FindSum);
HWY_EXPORT(FindProduct);

std::optional<Loops> FindSumLoops(Term term, DType input, DType result) {
  return HWY_DYNAMIC_DISPATCH(FindSum)(term, input, result);
}

Loops ProductLoops(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindProduct)(dtype);
}

}  // namespace tensord::reduce
#endif
