// The C++ types of elements, for code that is written once for all of them.

#ifndef TENSORD_KERNELS_CORE_ELEMENT_H_
#define TENSORD_KERNELS_CORE_ELEMENT_H_

#include <cstdint>
#include <type_traits>

#include "hwy/base.h"
#include "kernels/core/dtype.h"

namespace tensord {

using Float16 = hwy::float16_t;
using Bfloat16 = hwy::bfloat16_t;

template <typename T>
concept HalfFloat = std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;

template <typename T>
concept AnyFloat = std::is_floating_point_v<T> || HalfFloat<T>;

// Exact, except for 64-bit integers beyond 2^53.
template <typename T>
double ToDouble(T value) {
  if constexpr (HalfFloat<T>) {
    return hwy::ConvertScalarTo<float>(value);
  } else {
    return static_cast<double>(value);
  }
}

Float16 RoundToFloat16(double value);
Bfloat16 RoundToBfloat16(double value);

// Rounds once, to nearest even.
template <AnyFloat T>
T RoundTo(double value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return RoundToFloat16(value);
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    return RoundToBfloat16(value);
  } else {
    return static_cast<T>(value);
  }
}

// Returns `visitor.template operator()<T>()` for the type T that stores
// `dtype`, which for kBool is uint8_t:
//
//   VisitDType(dtype, [&]<typename T>() { Sum<T>(...); });
template <typename Visitor>
decltype(auto) VisitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::kBool:
    case DType::kUint8:
      return visitor.template operator()<uint8_t>();
    case DType::kUint16:
      return visitor.template operator()<uint16_t>();
    case DType::kUint32:
      return visitor.template operator()<uint32_t>();
    case DType::kUint64:
      return visitor.template operator()<uint64_t>();
    case DType::kInt8:
      return visitor.template operator()<int8_t>();
    case DType::kInt16:
      return visitor.template operator()<int16_t>();
    case DType::kInt32:
      return visitor.template operator()<int32_t>();
    case DType::kInt64:
      return visitor.template operator()<int64_t>();
    case DType::kFloat16:
      return visitor.template operator()<Float16>();
    case DType::kFloat32:
      return visitor.template operator()<float>();
    case DType::kFloat64:
      return visitor.template operator()<double>();
    case DType::kBfloat16:
      return visitor.template operator()<Bfloat16>();
  }
  __builtin_unreachable();
}

// The same for the unsigned integer of `width` bytes: 1, 2, 4 or 8.
template <typename Visitor>
decltype(auto) VisitWidth(int width, Visitor&& visitor) {
  switch (width) {
    case 1:
      return visitor.template operator()<uint8_t>();
    case 2:
      return visitor.template operator()<uint16_t>();
    case 4:
      return visitor.template operator()<uint32_t>();
    default:
      return visitor.template operator()<uint64_t>();
  }
}

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_ELEMENT_H_
