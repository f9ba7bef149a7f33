// Single elements of any type: to and from numbers, and to text.

#ifndef TENSORD_CLIENT_CLI_ELEMENTS_H_
#define TENSORD_CLIENT_CLI_ELEMENTS_H_

#include <cstdint>
#include <string>
#include <variant>

#include "client/cpp/tensor.h"

namespace tensord::client {

using Number = std::variant<int64_t, uint64_t, double>;

// Appends `value` as one element. Fails if it does not fit: exactly for bools
// and integers; for floats, rounded to nearest without overflowing.
[[nodiscard]] bool AppendElement(DType dtype, Number value, std::string& bytes);

// The stored value at a row-major index. 64-bit integers may be rounded.
double ElementAsDouble(const Tensor& tensor, int64_t index);

// The shortest text that reads back as the same element, spelled as Python's
// json module does: true, 3, 0.1, NaN, -Infinity.
std::string FormatElement(const Tensor& tensor, int64_t index);

// The same on every call: floats in [-1, 1), integers in [1, 100], all true
// bools. None is 0, so that the elements serve as masks and divisors too.
absl::StatusOr<Tensor> RandomTensor(const TensorType& type);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_ELEMENTS_H_
