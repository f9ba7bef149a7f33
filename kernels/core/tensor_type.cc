#include "kernels/core/tensor_type.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/scalar.h"

namespace tensord {

absl::Status Validate(const TensorType& type) {
  if (type.shape.size() > kMaxRank) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "shape: rank ", type.shape.size(), " is over the limit of ", kMaxRank));
  }
  int64_t span = 1;
  for (const int64_t length : type.shape) {
    if (length < 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "shape: ", ToString(type.shape), " has a negative length"));
    }
    span = SaturatingMul(span, std::max<int64_t>(length, 1));
  }
  if (span > int64_t{1} << 56) {
    return absl::ResourceExhaustedError(
        absl::StrCat("shape: the lengths of ", ToString(type.shape),
                     " other than 0 multiply to over the limit of 2^56"));
  }
  if (!type.quantization) return absl::OkStatus();
  return Validate("quantization", *type.quantization, type.dtype);
}

absl::Status Validate(std::string_view field, Quantization quantization,
                      DType dtype) {
  if (dtype != DType::kUint8 && dtype != DType::kInt8 &&
      dtype != DType::kInt16) {
    return absl::InvalidArgumentError(absl::StrCat(
        field, ": ", dtype, " cannot be quantized; UINT8, INT8 and INT16 can"));
  }
  if (!std::isfinite(quantization.scale) || quantization.scale == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        field, ".scale: ", quantization.scale, " must be finite and not 0"));
  }
  std::byte stored[sizeof(int16_t)];
  absl::Status fits =
      StoreScalar(int64_t{quantization.zero_point}, dtype, stored);
  if (fits.ok()) return fits;
  return absl::InvalidArgumentError(
      absl::StrCat(field, ".zero_point: ", fits.message()));
}

std::string ToString(const TensorType& type) {
  return absl::StrCat(type.dtype, ToString(type.shape));
}

}  // namespace tensord
