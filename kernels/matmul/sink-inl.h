// Puts a block of sums into a Sink. Include it after hwy/highway.h.

#if defined(TENSORD_KERNELS_MATMUL_SINK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_MATMUL_SINK_INL_H_
#undef TENSORD_KERNELS_MATMUL_SINK_INL_H_
#else
#define TENSORD_KERNELS_MATMUL_SINK_INL_H_
#endif

#include <cstdint>
#include <type_traits>

#include "hwy/highway.h"
#include "kernels/matmul/sink.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::matmul::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The block starts at `row` and `column`. Only its first `rows` are kept, which
// are `row_step` apart, and with kPartial only so many `columns` of one vector.
template <bool kPartial, class D, int kRows, int kVectors>
HWY_INLINE void Drain(D d, hn::Vec<D> (&sums)[kRows][kVectors],
                      const Sink& sink, int64_t row, int64_t column,
                      int64_t columns, int64_t rows = kRows,
                      int64_t row_step = 1) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  const int64_t lanes = hn::Lanes(d), stride = sink.stride * row_step;
  const int64_t start = row * sink.stride + column;
  const auto each = [&](auto body) HWY_ATTR __attribute__((always_inline)) {
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      body(i / kVectors, i % kVectors * lanes,
           sums[i / kVectors][i % kVectors]);
    }
  };
  if constexpr (std::is_same_v<T, float>) {
    const auto load = [&](const float* from) HWY_ATTR {
      return kPartial ? hn::LoadN(d, from, columns) : hn::LoadU(d, from);
    };
    if (const float* bias = sink.bias) {
      each([&](int, int64_t x, V& sum)
               HWY_ATTR { sum = hn::Add(sum, load(bias + column + x)); });
    }
    if (const float* residual = sink.residual) {
      each([&](int y, int64_t x, V& sum) HWY_ATTR {
        if (y < rows)
          sum = hn::Add(sum, load(residual + start + y * stride + x));
      });
    }
    if (sink.low != nullptr) {
      const V low = hn::Set(d, *sink.low);
      each([&](int, int64_t, V& sum)
               HWY_ATTR { sum = simd::HWY_NAMESPACE::MaxOrNan(sum, low); });
    }
    if (sink.high != nullptr) {
      const V high = hn::Set(d, *sink.high);
      each([&](int, int64_t, V& sum)
               HWY_ATTR { sum = simd::HWY_NAMESPACE::MinOrNan(sum, high); });
    }
  }
  T* out = static_cast<T*>(sink.out) + start;
  each([&](int y, int64_t x, V& sum) HWY_ATTR {
    if (y >= rows) return;
    if constexpr (kPartial) {
      hn::StoreN(sum, d, out + y * stride, columns);
    } else {
      hn::StoreU(sum, d, out + y * stride + x);
    }
  });
}

}  // namespace tensord::matmul::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_MATMUL_SINK_INL_H_
