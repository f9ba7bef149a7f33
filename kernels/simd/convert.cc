#include "kernels/simd/convert.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/convert.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::simd::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;

template <typename From, typename To>
HWY_INLINE void ConvertVector(const From* in, To* out) {
  StoreFromFloat(LoadAsFloat(Floats(), in), Floats(), out);
}

template <typename From, typename To>
void Convert(const void* source, int64_t count, void* destination) {
  constexpr int64_t kLanes = hn::MaxLanes(Floats());
  const auto* in = static_cast<const From*>(source);
  auto* out = static_cast<To*>(destination);
  if (count < kLanes) {
    From from[kLanes] = {};
    To to[kLanes];
    std::copy_n(in, count, from);
    ConvertVector(from, to);
    std::copy_n(to, count, out);
    return;
  }
  const int64_t last = count - kLanes;
#pragma GCC unroll 4
  for (int64_t i = 0; i < last; i += kLanes) ConvertVector(in + i, out + i);
  ConvertVector(in + last, out + last);
}

void Widen(DType dtype, const std::byte* in, int64_t count, float* out) {
  switch (dtype) {
    case DType::kUint8:
      return Convert<uint8_t, float>(in, count, out);
    case DType::kInt8:
      return Convert<int8_t, float>(in, count, out);
    case DType::kUint16:
      return Convert<uint16_t, float>(in, count, out);
    case DType::kInt16:
      return Convert<int16_t, float>(in, count, out);
    case DType::kFloat16:
      return Convert<hwy::float16_t, float>(in, count, out);
    case DType::kBfloat16:
      return Convert<hwy::bfloat16_t, float>(in, count, out);
    default:
      std::memcpy(out, in, count * sizeof(float));
  }
}

void Narrow(DType dtype, const float* in, int64_t count, std::byte* out) {
  switch (dtype) {
    case DType::kFloat16:
      return Convert<float, hwy::float16_t>(in, count, out);
    case DType::kBfloat16:
      return Convert<float, hwy::bfloat16_t>(in, count, out);
    default:
      std::memcpy(out, in, count * sizeof(float));
  }
}

}  // namespace
}  // namespace tensord::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::simd {

HWY_EXPORT(Widen);
HWY_EXPORT(Narrow);

void WidenToFloat(DType dtype, const std::byte* in, int64_t count, float* out) {
  if (count > 0) HWY_DYNAMIC_DISPATCH(Widen)(dtype, in, count, out);
}

void NarrowFromFloat(DType dtype, const float* in, int64_t count,
                     std::byte* out) {
  if (count > 0) HWY_DYNAMIC_DISPATCH(Narrow)(dtype, in, count, out);
}

}  // namespace tensord::simd
#endif
