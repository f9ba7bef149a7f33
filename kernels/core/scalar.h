// Single numbers on their way into and out of elements.

#ifndef TENSORD_KERNELS_CORE_SCALAR_H_
#define TENSORD_KERNELS_CORE_SCALAR_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "absl/status/status.h"
#include "kernels/core/dtype.h"

namespace tensord {

// Holds an element of any type exactly.
using Scalar = std::variant<double, int64_t, uint64_t>;

// Writes `value` as one element at `out`, which need not be aligned. It must
// fit: exactly for integers, 0 or 1 for kBool, and for floats rounded to
// nearest without overflowing. The error reads "256 does not fit UINT8 (...)".
absl::Status StoreScalar(Scalar value, DType dtype, std::byte* out);

// Reads the element at `in`, which need not be aligned.
Scalar LoadScalar(DType dtype, const std::byte* in);

// The nearest double.
double ToDouble(Scalar value);

// The shortest text that reads back as `value`.
std::string ToString(Scalar value);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_SCALAR_H_
