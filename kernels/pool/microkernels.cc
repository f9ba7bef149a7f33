#include "kernels/pool/microkernels.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/microkernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/pool/combine-inl.h"
#include "kernels/pool/direct-inl.h"
#include "kernels/pool/long_windows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {

HWY_NOINLINE void CopyAvailable(const void* from, int64_t available,
                                int64_t size, void* to) {
  std::memset(to, 0, size);
  std::memcpy(to, from, available);
}

namespace {

// AVX-512 and NEON pick from two vectors in one instruction, mostly. AVX2 needs
// three, and many more for lanes that it can only move within half a vector.
constexpr double PermuteCycles(int width) {
  if (HWY_TARGET == HWY_AVX2) return width >= 4 ? 3 : 6;
  if (HWY_MAX_BYTES == 64) return width < 4 ? 2 : 1.5;
  return HWY_TARGET == HWY_SSE2 ? 32.0 / width : 1.5;
}

template <class Op, Use kUse = Use::kCommon, typename T = typename Op::T>
Microkernels MicrokernelsOf() {
  return {
      .width = sizeof(T),
      .lanes = kLanes<T>,
      .permute_cycles = PermuteCycles(sizeof(T)),
      .direct = DirectLoopsOf<Op, Unchanged<T>, kUse>(),
      .across = AcrossLoop<Op>::Loop,
      .scan = Scan<Op>,
      .doubling = Doubling<Op>,
  };
}

Microkernels MaxMicrokernels(DType dtype) {
  switch (dtype) {
    case DType::kUint8:
      return MicrokernelsOf<Max<uint8_t>>();
    case DType::kInt8:
      return MicrokernelsOf<Max<int8_t>>();
    case DType::kInt16:
      return MicrokernelsOf<Max<int16_t>>();
    case DType::kInt32:
      return MicrokernelsOf<Max<int32_t>, Use::kOccasional>();
    case DType::kInt64:
      return MicrokernelsOf<Max<int64_t>, Use::kOccasional>();
    default:
      return MicrokernelsOf<Max<float>>();
  }
}

Microkernels SumMicrokernels(DType dtype) {
  switch (dtype) {
    case DType::kInt16:
      return MicrokernelsOf<Sum<int16_t>>();
    case DType::kFloat32:
      return MicrokernelsOf<Sum<float>>();
    default:
      return MicrokernelsOf<Sum<double>, Use::kOccasional>();
  }
}

}  // namespace
}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::pool {

HWY_EXPORT(MaxMicrokernels);
HWY_EXPORT(SumMicrokernels);

Microkernels MaxMicrokernels(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(MaxMicrokernels)(dtype);
}
Microkernels SumMicrokernels(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(SumMicrokernels)(dtype);
}

}  // namespace tensord::pool
#endif
