// Element types.

#ifndef TENSORD_KERNELS_CORE_DTYPE_H_
#define TENSORD_KERNELS_CORE_DTYPE_H_

#include <cstdint>
#include <string_view>

namespace tensord {

// A kBool element is one byte, true unless it is 0. Kernels that compute one
// write 0 or 1.
enum class DType : uint8_t {
  kBool,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBfloat16,
};

inline constexpr DType kAllDTypes[] = {
    DType::kBool,     DType::kUint8,   DType::kUint16,  DType::kUint32,
    DType::kUint64,   DType::kInt8,    DType::kInt16,   DType::kInt32,
    DType::kInt64,    DType::kFloat16, DType::kFloat32, DType::kFloat64,
    DType::kBfloat16,
};

// Bytes in one element.
constexpr int Width(DType dtype) {
  constexpr int kWidths[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2};
  return kWidths[static_cast<int>(dtype)];
}

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kFloat16; }

constexpr bool IsInteger(DType dtype) {
  return dtype != DType::kBool && !IsFloat(dtype);
}

constexpr bool IsSignedInteger(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kInt64;
}

// As the native API spells it: "FLOAT32".
constexpr std::string_view Name(DType dtype) {
  constexpr std::string_view kNames[] = {
      "BOOL",  "UINT8", "UINT16",  "UINT32",  "UINT64",  "INT8",    "INT16",
      "INT32", "INT64", "FLOAT16", "FLOAT32", "FLOAT64", "BFLOAT16"};
  return kNames[static_cast<int>(dtype)];
}

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_DTYPE_H_
