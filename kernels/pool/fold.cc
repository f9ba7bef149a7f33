#include "kernels/pool/fold.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/fold.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/pool/fold-inl.h"
#include "kernels/pool/long_windows-inl.h"
#include "kernels/pool/readers-inl.h"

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
constexpr double PickCycles(int width) {
  if (HWY_TARGET == HWY_AVX2) return width >= 4 ? 3 : 6;
  if (HWY_MAX_BYTES == 64) return width < 4 ? 2 : 1.5;
  return HWY_TARGET == HWY_SSE2 ? 32.0 / width : 1.5;
}

template <class Op, Use kUse = Use::kCommon, typename T = typename Op::T>
Folds FoldsOf() {
  return {
      .width = sizeof(T),
      .lanes = kLanes<T>,
      .pick_cycles = PickCycles(sizeof(T)),
      .readers = ReadersOf<Op, Unchanged<T>, kUse>(),
      .across = AcrossLoop<Op>::Loop,
      .scan = Scan<Op>,
      .ladder = Ladder<Op>,
  };
}

Folds MaxFolds(DType dtype) {
  switch (dtype) {
    case DType::kUint8:
      return FoldsOf<Max<uint8_t>>();
    case DType::kInt8:
      return FoldsOf<Max<int8_t>>();
    case DType::kInt16:
      return FoldsOf<Max<int16_t>>();
    case DType::kInt32:
      return FoldsOf<Max<int32_t>, Use::kOccasional>();
    case DType::kInt64:
      return FoldsOf<Max<int64_t>, Use::kOccasional>();
    default:
      return FoldsOf<Max<float>>();
  }
}

Folds SumFolds(DType dtype) {
  switch (dtype) {
    case DType::kInt16:
      return FoldsOf<Sum<int16_t>>();
    case DType::kFloat32:
      return FoldsOf<Sum<float>>();
    default:
      return FoldsOf<Sum<double>, Use::kOccasional>();
  }
}

}  // namespace
}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::pool {

HWY_EXPORT(MaxFolds);
HWY_EXPORT(SumFolds);

Folds MaxFolds(DType dtype) { return HWY_DYNAMIC_DISPATCH(MaxFolds)(dtype); }
Folds SumFolds(DType dtype) { return HWY_DYNAMIC_DISPATCH(SumFolds)(dtype); }

}  // namespace tensord::pool
#endif
