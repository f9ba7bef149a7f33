// Everything about a tensor but its elements.

#ifndef TENSORD_KERNELS_CORE_TENSOR_TYPE_H_
#define TENSORD_KERNELS_CORE_TENSOR_TYPE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/core/dtype.h"
#include "kernels/core/shape.h"

namespace tensord {

// real = scale * (stored - zero_point).
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;

  double ToReal(double stored) const { return scale * (stored - zero_point); }

  // Rounds halves away from zero, then saturates. NaN becomes the zero point.
  template <typename T>
  T ToStored(double real) const {
    if (std::isnan(real)) return static_cast<T>(zero_point);
    return static_cast<T>(std::clamp<double>(
        std::round(real / scale) + zero_point, std::numeric_limits<T>::min(),
        std::numeric_limits<T>::max()));
  }

  bool operator==(const Quantization&) const = default;
};

// Elements are dense and row-major.
struct TensorType {
  DType dtype = DType::kFloat32;
  Dims shape;
  std::optional<Quantization> quantization;

  int rank() const { return static_cast<int>(shape.size()); }

  // Both saturate.
  int64_t elements() const { return Product(shape); }
  int64_t bytes() const { return SaturatingMul(elements(), Width(dtype)); }

  bool operator==(const TensorType&) const = default;
};

using TensorTypes = absl::Span<const TensorType>;

// Checks what kernels take for granted: the rank is at most kMaxRank, no length
// is negative, the lengths other than 0 multiply to at most 2^56 (so that even
// an empty tensor's strides fit), and any quantization is valid. The error
// starts with "shape" or "quantization".
absl::Status Validate(const TensorType& type);

// Checks that `dtype` may be quantized, the scale is finite and not 0, and the
// zero point fits. The error starts with `field`.
absl::Status Validate(std::string_view field, Quantization quantization,
                      DType dtype);

// "FLOAT32[2, 3]".
std::string ToString(const TensorType& type);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_TENSOR_TYPE_H_
