#include "kernels/elementwise/remainder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tensord::elementwise {
namespace {

// A finite magnitude, as significand * 2^exponent.
struct Scaled {
  uint64_t significand;
  int exponent;
};

Scaled Decompose(double x) {
  constexpr uint64_t kHiddenBit = uint64_t{1} << 52;
  const auto bits = std::bit_cast<uint64_t>(std::abs(x));
  if (bits < kHiddenBit) return {bits, -1074};  // A denormal.
  return {bits % kHiddenBit + kHiddenBit, static_cast<int>(bits >> 52) - 1075};
}

}  // namespace

double LongRemainder(double dividend, double divisor) {
  const Scaled a = Decompose(dividend);
  const Scaled b = Decompose(divisor);
  uint64_t rest = a.significand % b.significand;
  for (int gap = a.exponent - b.exponent; gap > 0; gap -= 63) {
    rest =
        (static_cast<__uint128_t>(rest) << std::min(gap, 63)) % b.significand;
  }
  return std::copysign(std::ldexp(static_cast<double>(rest), b.exponent),
                       dividend);
}

}  // namespace tensord::elementwise
