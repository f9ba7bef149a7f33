#include "kernels/resize/fraction.h"

#include <cmath>
#include <utility>

namespace tensord::resize {

// Tries the convergents of its continued fraction, simplest first.
Fraction SimplestFraction(double scale) {
  constexpr double kMaxTerm = 1 << 24;  // Products with a length stay exact.

  Fraction previous = {0, 1};
  Fraction current = {1, 0};
  for (double rest = scale; rest > 0 && rest <= kMaxTerm;) {
    const double whole = std::floor(rest);
    previous = std::exchange(
        current, {whole * current.numerator + previous.numerator,
                  whole * current.denominator + previous.denominator});
    if (current.numerator > kMaxTerm || current.denominator > kMaxTerm) break;
    if (static_cast<float>(current.value()) == static_cast<float>(scale)) {
      return current;
    }
    rest = 1 / (rest - whole);
  }
  return {scale, 1};
}

}  // namespace tensord::resize
