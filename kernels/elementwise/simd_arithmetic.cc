// Vector loops for the operations that take a few instructions.

#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/elementwise/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/simd_arithmetic.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

using enum ElementOp;

template <class D, class V>
HWY_INLINE V Sign(D d, V a) {
  using T = hn::TFromD<D>;
  const V limited = math::MinOrNan(hn::Set(d, 1), a);
  if constexpr (std::is_unsigned_v<T>) {
    return limited;
  } else if constexpr (std::is_integral_v<T>) {
    return hn::Max(hn::Set(d, -1), limited);
  } else {
    return hn::IfThenElse(hn::Gt(hn::Abs(a), hn::Zero(d)),
                          hn::CopySignToAbs(hn::Set(d, 1), a), a);
  }
}

template <class D, class V>
HWY_INLINE V RoundAway(D d, V a) {
  const V magnitude = hn::Abs(a);
  const V whole = hn::Trunc(magnitude);
  const auto up = hn::Ge(hn::Sub(magnitude, whole), hn::Set(d, 0.5));
  return hn::MaskedAddOr(whole, up, whole, hn::Set(d, 1));
}

template <ElementOp op>
struct Arithmetic {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V a, V b, V) {
    if constexpr (op == kNeg) {
      return hn::Neg(a);
    }
    if constexpr (op == kAbs && std::is_unsigned_v<hn::TFromD<D>>) {
      return a;
    }
    if constexpr (op == kAbs && std::is_signed_v<hn::TFromD<D>>) {
      return hn::Abs(a);
    }
    if constexpr (op == kSign) {
      return Sign(d, a);
    }
    if constexpr (op == kSqrt) {
      return hn::Sqrt(a);
    }
    if constexpr (op == kReciprocal) {
      return hn::Div(hn::Set(d, 1), a);
    }
    // Emulated rounding can lose the sign of a zero.
    if constexpr (op == kFloor) {
      return hn::CopySign(hn::Floor(a), a);
    }
    if constexpr (op == kCeil) {
      return hn::CopySign(hn::Ceil(a), a);
    }
    if constexpr (op == kRound) {
      return hn::CopySign(hn::Round(a), a);
    }
    if constexpr (op == kRoundAway) {
      return hn::CopySign(RoundAway(d, a), a);
    }
    if constexpr (op == kAdd) {
      return hn::Add(a, b);
    }
    if constexpr (op == kSub) {
      return hn::Sub(a, b);
    }
    if constexpr (op == kMul) {
      return hn::Mul(a, b);
    }
    if constexpr (op == kDiv) {
      return hn::Div(a, b);
    }
    if constexpr (op == kMin) {
      return math::MinOrNan(a, b);
    }
    if constexpr (op == kMax) {
      return math::MaxOrNan(a, b);
    }
  }
};

template <ElementOp op>
struct Comparison {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Apply(D d, V a, V b, V) {
    if constexpr (op == kEqual) {
      return ToBools<V>(d, hn::Eq(a, b));
    }
    if constexpr (op == kNotEqual) {
      return ToBools<V>(d, hn::Not(hn::Eq(a, b)));
    }
    if constexpr (op == kLess) {
      return ToBools<V>(d, hn::Lt(a, b));
    }
    if constexpr (op == kLessOrEqual) {
      return ToBools<V>(d, hn::Le(a, b));
    }
  }
};

template <ElementOp op>
struct Logic {
  template <class D, class V>
  static HWY_INLINE V Apply(D d, V a, V b, V) {
    const V one = hn::Set(d, 1);
    a = hn::Min(a, one);
    b = hn::Min(b, one);
    if constexpr (op == kNot) {
      return hn::Xor(a, one);
    }
    if constexpr (op == kAnd) {
      return hn::And(a, b);
    }
    if constexpr (op == kOr) {
      return hn::Or(a, b);
    }
    if constexpr (op == kXor || op == kNotEqual) {
      return hn::Xor(a, b);
    }
    if constexpr (op == kEqual) {
      return hn::Xor3(a, b, one);
    }
  }
};

struct Selection {
  template <class D, class Bools, class V>
  static HWY_INLINE V Apply(D d, Bools condition, V yes, V no) {
    if constexpr (std::is_same_v<Bools, V>) {
      return hn::IfThenElse(hn::Eq(condition, hn::Zero(d)), no, yes);
    } else {
      return Apply(d, hn::PromoteTo(d, condition), yes, no);
    }
  }
};

template <template <ElementOp> class Function, typename Out, typename In,
          ElementOp... ops>
void Offer(ElementOp op, Loop& loop) {
  ((loop = op == ops ? Map<Function<ops>, Out, In> : loop), ...);
}

template <typename T>
Loop FindForNumbers(ElementOp op) {
  Loop loop = nullptr;
  Offer<Arithmetic, T, T, kAbs, kSign, kMin, kMax>(op, loop);
  Offer<Comparison, uint8_t, T, kLess, kLessOrEqual>(op, loop);
  if constexpr (std::is_floating_point_v<T>) {
    Offer<Arithmetic, T, T, kNeg, kAdd, kSub, kMul, kDiv, kSqrt, kReciprocal,
          kFloor, kCeil, kRound, kRoundAway>(op, loop);
    Offer<Comparison, uint8_t, T, kEqual, kNotEqual>(op, loop);
  } else {
    // The bits of these do not depend on signedness.
    using Signed = std::make_signed_t<T>;
    using Unsigned = std::make_unsigned_t<T>;
    Offer<Arithmetic, Signed, Signed, kNeg>(op, loop);
    Offer<Arithmetic, Unsigned, Unsigned, kAdd, kSub, kMul>(op, loop);
    Offer<Comparison, uint8_t, Unsigned, kEqual, kNotEqual>(op, loop);
  }
  return loop;
}

Loop Find(ElementOp op, DType dtype) {
  if (op == kSelect) {
    return VisitWidth(Width(dtype), []<typename T>() -> Loop {
      return Map<Selection, T, uint8_t, T>;
    });
  }
  Loop loop = nullptr;
  if (dtype == DType::kBool) {
    Offer<Logic, uint8_t, uint8_t, kNot, kAnd, kOr, kXor, kEqual, kNotEqual>(
        op, loop);
  } else {
    VisitDType(dtype, [&]<typename T>() {
      if constexpr (!HalfFloat<T>) {
        loop = FindForNumbers<T>(op);
      }
    });
  }
  return loop;
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

HWY_EXPORT(Find);

Loop FindSimdLoop(ElementOp op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(Find)(op, dtype);
}

}  // namespace tensord::elementwise
#endif  // HWY_ONCE
