#include "kernels/cumsum/cumsum.h"

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/core/element.h"
#include "kernels/core/stop_check.h"

namespace tensord {
namespace {

// Sees the input as [outer, length, inner], and walks down a strip of columns.
template <typename T>
class CumSumKernel final : public Kernel {
 public:
  CumSumKernel(const CumSumSpec& spec, DimsView shape, size_t axis)
      : Kernel("reference:cumsum"),
        spec_(spec),
        outer_(Product(shape.first(axis))),
        length_(shape[axis]),
        inner_(Product(shape.subspan(axis + 1))) {}

  void Run(const KernelArgs& args) const override {
    const int64_t strips = CeilDiv(inner_, kStrip);
    ParallelRanges(
        args.pool, outer_ * strips,
        GrainFor(2 * length_ * std::min(inner_, kStrip) * sizeof(T)),
        [&](int64_t begin, int64_t end, int) {
          StopCheck stop(args.pool);
          for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
            const int64_t column = i % strips * kStrip;
            const int64_t start = i / strips * length_ * inner_ + column;
            SumStrip(args.input<T>() + start, std::min(kStrip, inner_ - column),
                     args.output<T>() + start, stop);
          }
        });
  }

 private:
  using Wide = std::conditional_t<AnyFloat<T>, double, uint64_t>;
  static constexpr int64_t kStrip = 64;

  void SumStrip(const T* in, int64_t columns, T* out, StopCheck& stop) const {
    std::array<Wide, kStrip> sums;
    std::fill_n(sums.begin(), columns, 0);
    for (int64_t i = 0; i < length_ && !stop.After(columns); ++i) {
      const int64_t row = (spec_.reverse ? length_ - 1 - i : i) * inner_;
      for (int64_t column = 0; column < columns; ++column) {
        const Wide before = sums[column];
        if constexpr (AnyFloat<T>) {
          sums[column] += ToDouble(in[row + column]);
          out[row + column] =
              RoundTo<T>(spec_.exclusive ? before : sums[column]);
        } else {
          sums[column] += static_cast<Wide>(in[row + column]);
          out[row + column] =
              static_cast<T>(spec_.exclusive ? before : sums[column]);
        }
      }
    }
  }

  CumSumSpec spec_;
  int64_t outer_;
  int64_t length_;
  int64_t inner_;
};

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const CumSumSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& x = inputs[0];
  if (x.dtype == DType::kBool) return Invalid("input: BOOL has no sums");
  ABSL_RETURN_IF_ERROR(ResolveAxis("axis", spec.axis, x.rank()).status());
  return InferredTypes{.outputs = {{x.dtype, x.shape}}};
}

KernelPtr MakeKernel(const CumSumSpec& spec, TensorTypes inputs,
                     const KernelOptions&) {
  const TensorType& x = inputs[0];
  return VisitDType(x.dtype, [&]<typename T>() -> KernelPtr {
    return std::make_unique<CumSumKernel<T>>(spec, x.shape,
                                             FromFront(spec.axis, x.rank()));
  });
}

Attributes AttributesOf(const CumSumSpec& spec) {
  const auto& [axis, exclusive, reverse] = spec;
  return Attributes()
      .Int("axis", axis)
      .Flag("exclusive", exclusive)
      .Flag("reverse", reverse);
}

}  // namespace tensord
