// The meaning of each operation, on single numbers of the widest types.

#ifndef TENSORD_KERNELS_ELEMENTWISE_SCALAR_OPS_H_
#define TENSORD_KERNELS_ELEMENTWISE_SCALAR_OPS_H_

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>

#include "kernels/core/element.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/remainder.h"

namespace tensord::elementwise {

// kCast between numbers.
template <typename To, typename From>
To Convert(From value) {
  if constexpr (HalfFloat<To>) {
    return RoundTo<To>(static_cast<double>(value));
  } else {
    if constexpr (std::integral<To> && std::floating_point<From>) {
      using Limits = std::numeric_limits<To>;
      if (std::isnan(value)) return 0;
      if (value <= static_cast<From>(Limits::min())) return Limits::min();
      if (value >= static_cast<From>(Limits::max())) return Limits::max();
    }
    return static_cast<To>(value);
  }
}

// A negative exponent gives the reciprocal, truncated like kDiv's.
template <std::integral Base, std::integral Exponent>
Base IntegerPow(Base base, Exponent exponent) {
  if (std::cmp_less(exponent, 0)) {
    if (std::cmp_equal(base, -1)) return exponent % 2 == 0 ? 1 : base;
    return base == 1;
  }
  uint64_t result = 1;
  for (uint64_t square = base; exponent != 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) result *= square;
  }
  return result;
}

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

// Rounds the quotient down if `floor`, and otherwise toward zero.
template <std::integral T>
Division<T> Divide(T a, T b, bool floor) {
  if (b == 0) return {0, 0};
  if (std::cmp_equal(b, -1)) return {static_cast<T>(-uint64_t{1} * a), 0};
  const T remainder = a % b;
  if (floor && remainder != 0 && (remainder > 0) != (b > 0)) {
    return {a / b - 1, remainder + b};
  }
  return {a / b, remainder};
}

inline double FloorMod(double a, double b) {
  const double remainder = Remainder(a, b);
  if (remainder == 0) return std::copysign(0, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

inline double Sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// x times a gate between 0 and 1, which closes on minus infinity too.
inline double Gated(double x, double gate) {
  return gate == 0 ? -0.0 : x * gate;
}

inline double NormalCdf(double x) {
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}

// (1 + tanh(y)) / 2 is sigmoid(2 y), in which nothing cancels.
inline double NormalCdfByTanh(double x) {
  return Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

inline double Softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

template <typename T>
bool Compare(ElementOp op, T a, T b) {
  if (op == ElementOp::kEqual) return a == b;
  if (op == ElementOp::kNotEqual) return a != b;
  return op == ElementOp::kLess ? a < b : a <= b;
}

// Any operation on floats but kCast and kSelect. A unary one ignores `b`.
inline double Evaluate(ElementOp op, double a, double b) {
  using enum ElementOp;
  // clang-format off
  switch (op) {
    case kNeg:        return -a;
    case kAbs:        return std::abs(a);
    case kSign:       return a > 0 ? 1 : (a < 0 ? -1 : a);
    case kSqrt:       return std::sqrt(a);
    case kReciprocal: return 1 / a;
    case kExp:        return std::exp(a);
    case kLog:        return std::log(a);
    case kSigmoid:    return Sigmoid(a);
    case kFloor:      return std::floor(a);
    case kCeil:       return std::ceil(a);
    case kRound:      return std::nearbyint(a);
    case kRoundAway:  return std::round(a);
    case kExpm1:      return std::expm1(a);
    case kErf:        return std::erf(a);
    case kTanh:       return std::tanh(a);
    case kSin:        return std::sin(a);
    case kCos:        return std::cos(a);
    case kAtan:       return std::atan(a);
    case kGelu:       return Gated(a, NormalCdf(a));
    case kGeluTanh:   return Gated(a, NormalCdfByTanh(a));
    case kSilu:       return Gated(a, Sigmoid(a));
    case kHardSwish:  return Gated(a, std::clamp(a + 3, 0.0, 6.0) / 6);
    case kSoftplus:   return Softplus(a);
    case kAdd:        return a + b;
    case kSub:        return a - b;
    case kMul:        return a * b;
    case kMin:        return std::isnan(b) ? b : std::min(a, b);
    case kMax:        return std::isnan(b) ? b : std::max(a, b);
    case kPRelu:      return a < 0 ? a * b : a;
    case kDiv:        return a / b;
    case kFloorDiv:   return std::floor(a / b);
    case kRem:        return Remainder(a, b);
    case kFloorMod:   return FloorMod(a, b);
    case kPow:        return std::pow(a, b);
    default:          return Compare(op, a, b);
  }
  // clang-format on
}

// The same on int64_t and uint64_t, kPow apart. A BOOL must be 0 or 1.
template <std::integral T>
T Evaluate(ElementOp op, T a, T b) {
  using enum ElementOp;
  const uint64_t wrapping = a;
  // clang-format off
  switch (op) {
    case kNeg:      return -wrapping;
    case kAbs:      return a > 0 ? wrapping : -wrapping;
    case kSign:     return (a > 0) - std::cmp_less(a, 0);
    case kAdd:      return wrapping + b;
    case kSub:      return wrapping - b;
    case kMul:      return wrapping * b;
    case kMin:      return std::min(a, b);
    case kMax:      return std::max(a, b);
    case kPRelu:    return std::cmp_less(a, 0) ? wrapping * b : wrapping;
    case kDiv:      return Divide(a, b, /*floor=*/false).quotient;
    case kFloorDiv: return Divide(a, b, /*floor=*/true).quotient;
    case kRem:      return Divide(a, b, /*floor=*/false).remainder;
    case kFloorMod: return Divide(a, b, /*floor=*/true).remainder;
    case kNot:      return a ^ 1;
    case kAnd:      return a & b;
    case kOr:       return a | b;
    case kXor:      return a ^ b;
    default:        return Compare(op, a, b);
  }
  // clang-format on
}

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_SCALAR_OPS_H_
