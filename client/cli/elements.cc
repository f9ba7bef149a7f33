#include "client/cli/elements.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <random>

#include "absl/log/absl_check.h"
#include "absl/status/status_macros.h"
#include "client/cpp/file.h"

namespace tensord::client {
namespace {

// Rounds once, to 8 significant bits; going through float would round twice.
uint16_t ToBfloat16(double value) {
  if (std::isfinite(value) && value != 0) {
    const int unit = std::max(std::ilogb(value), -126) - 7;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
  }
  return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
}

// An element is held in the low bytes of a word.
uint64_t FloatBits(DType dtype, double value) {
  switch (dtype) {
    case DType::kBfloat16:
      return ToBfloat16(value);
    case DType::kFloat16:
      return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
    case DType::kFloat32:
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    default:
      return std::bit_cast<uint64_t>(value);
  }
}

double FloatValue(DType dtype, uint64_t bits) {
  switch (dtype) {
    case DType::kBfloat16:
      return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case DType::kFloat16:
      return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
    case DType::kFloat32:
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    default:
      return std::bit_cast<double>(bits);
  }
}

Number Load(const Tensor& tensor, int64_t index) {
  const DTypeInfo& info = Info(tensor.dtype());
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes().data() + index * info.width, info.width);
  if (IsFloat(info.dtype)) return FloatValue(info.dtype, bits);
  if (info.kind != 'i') return bits;
  const int unused = 64 - 8 * info.width;
  return static_cast<int64_t>(bits << unused) >> unused;
}

double ToDouble(Number value) {
  return std::visit([](auto number) { return static_cast<double>(number); },
                    value);
}

template <typename... Arguments>
std::string ToChars(Arguments... arguments) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), arguments...).ptr};
}

std::string FormatFloat(DType dtype, double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  if (value == 0 && std::signbit(value)) {
    return "-0.0";  // "-0" is an integer.
  }
  if (dtype == DType::kFloat64) return ToChars(value);
  if (dtype == DType::kFloat32) return ToChars(static_cast<float>(value));
  for (int digits = 1;; ++digits) {
    const double near =
        std::stod(ToChars(value, std::chars_format::general, digits));
    if (FloatBits(dtype, near) == FloatBits(dtype, value)) return ToChars(near);
  }
}

}  // namespace

bool AppendElement(DType dtype, Number value, std::string& bytes) {
  const DTypeInfo& info = Info(dtype);
  const double real = ToDouble(value);
  uint64_t bits;
  if (IsFloat(dtype)) {
    bits = FloatBits(dtype, real);
    if (std::isfinite(real) && std::isinf(FloatValue(dtype, bits))) {
      return false;
    }
  } else {
    // From 2^53 up, a real number may have been rounded when it was read.
    if (std::holds_alternative<double>(value) &&
        !(std::abs(real) < 0x1p53 && real == std::trunc(real))) {
      return false;
    }
    const auto integer = std::visit(
        [](auto number) { return static_cast<__int128_t>(number); }, value);
    const bool is_signed = info.kind == 'i';
    const __int128_t end =
        __int128_t{1} << (dtype == DType::kBool ? 1
                                                : 8 * info.width - is_signed);
    if (integer >= end || integer < (is_signed ? -end : 0)) return false;
    bits = static_cast<uint64_t>(integer);
  }
  bytes.append(reinterpret_cast<const char*>(&bits), info.width);
  return true;
}

double ElementAsDouble(const Tensor& tensor, int64_t index) {
  return ToDouble(Load(tensor, index));
}

std::string FormatElement(const Tensor& tensor, int64_t index) {
  const Number value = Load(tensor, index);
  if (tensor.dtype() == DType::kBool) {
    return ToDouble(value) != 0 ? "true" : "false";
  }
  if (IsFloat(tensor.dtype())) {
    return FormatFloat(tensor.dtype(), ToDouble(value));
  }
  return std::visit([](auto number) { return ToChars(number); }, value);
}

absl::StatusOr<Tensor> RandomTensor(const TensorType& type) {
  ABSL_ASSIGN_OR_RETURN(const int64_t size, ByteSize(type));
  if (size > kMaxBytes) {
    return Invalid(ToString(type),
                   " is larger than the 2 GiB that one request can carry");
  }
  std::minstd_rand random(1);
  std::string bytes;
  bytes.reserve(size);
  while (bytes.size() < size) {
    const double unit = (random() - 1.0) / std::minstd_rand::max();
    double value =
        IsFloat(type.dtype) ? 2 * unit - 1 : 1 + std::floor(100 * unit);
    if (type.dtype == DType::kBool) value = 1;
    ABSL_CHECK(AppendElement(type.dtype, value, bytes));
  }
  return Tensor::FromBytes(type, std::move(bytes));
}

}  // namespace tensord::client
