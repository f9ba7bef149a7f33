#include "kernels/reduce/weighted_sum.h"

#include <algorithm>
#include <cfenv>
#include <cstdint>
#include <memory>

#include "kernels/core/stop_check.h"
#include "kernels/core/streams.h"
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

// Adds kRows weighted rows, each `step` rows after the last, onto `width` sums.
template <int kRows>
HWY_INLINE void AddAbreast(const float* values, const float* weights,
                           int64_t step, int64_t stride, int64_t width,
                           float* sums) {
  const hn::ScalableTag<float> d;
  constexpr int64_t kN = hn::MaxLanes(d);
  hn::Vec<decltype(d)> factors[kRows];
#pragma GCC unroll 4
  for (int k = 0; k < kRows; ++k) factors[k] = hn::Set(d, weights[k * step]);
  const auto add = [&](int64_t w, const auto& load) HWY_ATTR {
    auto sum = load(sums + w);
#pragma GCC unroll 4
    for (int k = 0; k < kRows; ++k) {
      sum = hn::MulAdd(factors[k], load(values + k * step * stride + w), sum);
    }
    return sum;
  };
  int64_t w = 0;
#pragma GCC unroll 2
  for (; w + kN <= width; w += kN) {
    hn::StoreU(
        add(w, [&](const float* in) HWY_ATTR { return hn::LoadU(d, in); }), d,
        sums + w);
  }
  if (w == width) return;
  hn::StoreN(add(w, [&](const float* in)
                        HWY_ATTR { return hn::LoadN(d, in, width - w); }),
             d, sums + w, width - w);
}

// Adds `rows` weighted rows, `stride` apart, onto `width` sums.
void AddRows(const float* values, const float* weights, int64_t rows,
             int64_t stride, int64_t width, float* sums) {
  const int64_t share = rows / kStreams;
  for (int64_t i = 0; i < share; ++i) {
    AddAbreast<kStreams>(values + i * stride, weights + i, share, stride, width,
                         sums);
  }
  for (int64_t i = kStreams * share; i < rows; ++i) {
    AddAbreast<1>(values + i * stride, weights + i, 0, stride, width, sums);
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
                     StopCheck stop(args.pool);
                     for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
                       const int64_t o = i / strips;
                       const int64_t w = i % strips * kStrip;
                       SumStrip(args.input<float>(0) + o * length * inner + w,
                                args.input<float>(1) + o * length,
                                std::min(kStrip, inner - w),
                                args.output<float>() + o * inner + w, stop);
                     }
                   });
  }

 private:
  static constexpr int64_t kStrip = 1024;

  void SumStrip(const float* values, const float* weights, int64_t width,
                float* out, StopCheck& stop) const {
    const auto [outer, length, inner] = extent_;
    double totals[kStrip];
    std::fill_n(totals, width, 0);
    for (int64_t begin = 0; begin < length; begin += run_) {
      const int64_t end = std::min(begin + run_, length);
      if (stop.After((end - begin) * width)) return;
      std::fill_n(out, width, 0);
      HWY_DYNAMIC_DISPATCH(AddRows)(values + begin * inner, weights + begin,
                                    end - begin, inner, width, out);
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

absl::StatusOr<InferredTypes> InferTypes(const WeightedSumSpec&,
                                         TensorTypes inputs) {
  const Dims& shape = inputs[0].shape;
  return InferredTypes{{{DType::kFloat32, {shape[0], shape[2]}}}};
}

KernelPtr MakeKernel(const WeightedSumSpec&, TensorTypes inputs,
                     const KernelOptions&) {
  const Dims& shape = inputs[0].shape;
  const reduce::Extent extent = {shape[0], shape[1], shape[2]};
  return reduce::WithRangeCheck(
      std::make_unique<reduce::WeightedSum>(extent, /*run=*/128), FE_OVERFLOW,
      std::make_unique<reduce::WeightedSum>(extent, /*run=*/1));
}

Attributes AttributesOf(const WeightedSumSpec&) { return {}; }

}  // namespace tensord
#endif
