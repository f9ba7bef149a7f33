// Element types, and what each protocol and file format calls them.

#ifndef TENSORD_CLIENT_CPP_DTYPE_H_
#define TENSORD_CLIENT_CPP_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace tensord::client {

// Numbered as in tensord.proto.
enum class DType : uint8_t {
  kBool = 1,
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
  kBytes,  // Texts or files, which only models take.
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;            // As NumPy spells it.
  std::string_view inference_name;  // As the Open Inference Protocol does.
  char kind;                        // In a .npy header.
  int width;                        // Bytes in one element.
};

// The types of numbers.
inline constexpr DTypeInfo kDTypes[] = {
    {DType::kBool, "bool", "BOOL", 'b', 1},
    {DType::kUint8, "uint8", "UINT8", 'u', 1},
    {DType::kUint16, "uint16", "UINT16", 'u', 2},
    {DType::kUint32, "uint32", "UINT32", 'u', 4},
    {DType::kUint64, "uint64", "UINT64", 'u', 8},
    {DType::kInt8, "int8", "INT8", 'i', 1},
    {DType::kInt16, "int16", "INT16", 'i', 2},
    {DType::kInt32, "int32", "INT32", 'i', 4},
    {DType::kInt64, "int64", "INT64", 'i', 8},
    {DType::kFloat16, "float16", "FP16", 'f', 2},
    {DType::kFloat32, "float32", "FP32", 'f', 4},
    {DType::kFloat64, "float64", "FP64", 'f', 8},
    {DType::kBfloat16, "bfloat16", "BF16", 'V', 2},
};

inline constexpr DTypeInfo kBytesInfo = {DType::kBytes, "bytes", "BYTES", 'O',
                                         1};

constexpr const DTypeInfo& Info(DType dtype) {
  return dtype == DType::kBytes ? kBytesInfo
                                : kDTypes[static_cast<int>(dtype) - 1];
}

constexpr bool IsFloat(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kBfloat16;
}

// The type whose DTypeInfo satisfies `predicate`, if there is one.
template <typename Predicate>
constexpr std::optional<DType> FindDType(Predicate predicate) {
  for (const DTypeInfo& info : kDTypes) {
    if (predicate(info)) return info.dtype;
  }
  return std::nullopt;
}

// The type of a C++ number. Bool and the 16-bit floats are handled as bytes.
template <typename T>
  requires(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>)
inline constexpr DType kDTypeOf = *FindDType([](const DTypeInfo& info) {
  const char integer = std::is_signed_v<T> ? 'i' : 'u';
  return info.kind == (std::is_floating_point_v<T> ? 'f' : integer) &&
         info.width == sizeof(T);
});

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Info(dtype).name);
}

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_DTYPE_H_
