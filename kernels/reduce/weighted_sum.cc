#include "kernels/reduce/weighted_sum.h"

#include <algorithm>
#include <cfenv>
#include <cstdint>
#include <memory>

#include "kernels/reduce/block.h"
#include "kernels/reduce/range_check.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/weighted_sum.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Adds `rows` weighted rows, `stride` apart, onto `width` sums.
void AddRows(const float* values, const float* weights, int64_t rows,
             int64_t stride, int64_t width, float* sums) {
  const hn::ScalableTag<float> d;
  constexpr int64_t kN = hn::MaxLanes(d);
  int64_t w = 0;
  for (; w + 4 * kN <= width; w += 4 * kN) {
    hn::Vec<decltype(d)> v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) v[k] = hn::LoadU(d, sums + w + k * kN);
    for (int64_t i = 0; i < rows; ++i) {
      const auto weight = hn::Set(d, weights[i]);
      const float* const row = values + i * stride + w;
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        v[k] = hn::Add(v[k], hn::Mul(weight, hn::LoadU(d, row + k * kN)));
      }
    }
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) hn::StoreU(v[k], d, sums + w + k * kN);
  }
  for (; w < width; w += kN) {
    auto v = hn::LoadN(d, sums + w, width - w);
    for (int64_t i = 0; i < rows; ++i) {
      const auto terms = hn::LoadN(d, values + i * stride + w, width - w);
      v = hn::Add(v, hn::Mul(hn::Set(d, weights[i]), terms));
    }
    hn::StoreN(v, d, sums + w, width - w);
  }
}

}  // namespace
}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace reduce {
namespace {

HWY_EXPORT(AddRows);

class WeightedSum final : public Kernel {
 public:
  // Up to `run` terms add up in float32, and those subtotals in float64.
  WeightedSum(const Extent& extent, int64_t run)
      : Kernel("simd:reduce:weighted_sum"), extent_(extent), run_(run) {}

  void Run(const KernelArgs& args) const override {
    const auto [outer, length, inner] = extent_;
    const int64_t strips = CeilDiv(inner, kStrip);
    ParallelRanges(args.pool, outer * strips,
                   GrainFor(4 * length * inner / strips),
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t i = begin; i < end; ++i) {
                       const int64_t o = i / strips;
                       const int64_t w = i % strips * kStrip;
                       SumStrip(args.input<float>(0) + o * length * inner + w,
                                args.input<float>(1) + o * length,
                                std::min(kStrip, inner - w),
                                args.output<float>() + o * inner + w);
                     }
                   });
  }

 private:
  static constexpr int64_t kStrip = 1024;
  // Each row is a stream, and prefetchers follow only so many.
  static constexpr int64_t kBand = 4;

  void SumStrip(const float* values, const float* weights, int64_t width,
                float* out) const {
    const auto [outer, length, inner] = extent_;
    double totals[kStrip];
    std::fill_n(totals, width, 0);
    for (int64_t begin = 0; begin < length; begin += run_) {
      const int64_t end = std::min(begin + run_, length);
      std::fill_n(out, width, 0);
      for (int64_t i = begin; i < end; i += kBand) {
        HWY_DYNAMIC_DISPATCH(AddRows)(values + i * inner, weights + i,
                                      std::min(kBand, end - i), inner, width,
                                      out);
      }
      if (length <= run_) return;
      for (int64_t w = 0; w < width; ++w) totals[w] += out[w];
    }
    std::copy_n(totals, width, out);
  }

  Extent extent_;
  int64_t run_;
};

}  // namespace
}  // namespace reduce

absl::StatusOr<Inference> Infer(const WeightedSumSpec&, TensorTypes inputs) {
  const Dims& shape = inputs[0].shape;
  return Inference{{{DType::kFloat32, {shape[0], shape[2]}}}};
}

KernelPtr MakeKernel(const WeightedSumSpec&, TensorTypes inputs,
                     const KernelOptions&) {
  const Dims& shape = inputs[0].shape;
  const reduce::Extent extent = {shape[0], shape[1], shape[2]};
  return reduce::WithRangeCheck(
      std::make_unique<reduce::WeightedSum>(extent, /*run=*/128), FE_OVERFLOW,
      std::make_unique<reduce::WeightedSum>(extent, /*run=*/1));
}

}  // namespace tensord
#endif
