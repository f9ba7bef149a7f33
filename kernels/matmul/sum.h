// How the reference kernels add up products.

#ifndef TENSORD_KERNELS_MATMUL_SUM_H_
#define TENSORD_KERNELS_MATMUL_SUM_H_

#include <cstdint>
#include <type_traits>

#include "kernels/core/element.h"

namespace tensord::matmul {

// Floats are summed in float64 and rounded once. Integers wrap around.
template <typename T>
class SumOfProducts {
 public:
  void Add(T a, T b) { sum_ += Widen(a) * Widen(b); }

  T result() const {
    if constexpr (AnyFloat<T>) {
      return RoundTo<T>(sum_);
    } else {
      return static_cast<T>(sum_);
    }
  }

 private:
  using Wide = std::conditional_t<AnyFloat<T>, double, uint64_t>;

  static Wide Widen(T value) {
    if constexpr (AnyFloat<T>) {
      return ToDouble(value);
    } else {
      return static_cast<Wide>(value);
    }
  }

  Wide sum_ = 0;
};

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_SUM_H_
