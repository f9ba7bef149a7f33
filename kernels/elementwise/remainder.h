// The remainder of floats, in a time that hardly depends on their values.

#ifndef TENSORD_KERNELS_ELEMENTWISE_REMAINDER_H_
#define TENSORD_KERNELS_ELEMENTWISE_REMAINDER_H_

#include <cmath>

namespace tensord::elementwise {

// Remainder() of a finite dividend by a smaller divisor that is not 0.
double LongRemainder(double dividend, double divisor);

// Exactly std::fmod(). Many C libraries divide one bit at a time, which takes
// microseconds for 1e308 and 1e-308; this divides 63 bits at a time.
inline double Remainder(double dividend, double divisor) {
  // The library is quicker for a small quotient, and knows the special cases.
  const bool is_long = std::abs(dividend) > 0x1p16 * std::abs(divisor) &&
                       !std::isinf(dividend) && divisor != 0;
  return is_long ? LongRemainder(dividend, divisor)
                 : std::fmod(dividend, divisor);
}

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_REMAINDER_H_
