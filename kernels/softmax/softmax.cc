#include "kernels/softmax/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/element.h"
#include "kernels/core/stop_check.h"
#include "kernels/reduce/layout.h"
#include "kernels/softmax/simd.h"

namespace tensord {
namespace {

using reduce::Extent;

// One set of scores, `stride` apart.
template <typename T>
void SoftmaxOf(const T* in, int64_t length, int64_t stride, bool log, T* out,
               StopCheck& stop) {
  const auto score = [&](int64_t i) { return ToDouble(in[i * stride]); };
  double max = -std::numeric_limits<double>::infinity();
  for (int64_t i = 0; i < length && !stop.After(1); ++i) {
    max = std::max(max, score(i));
  }
  long double sum = 0;
  for (int64_t i = 0; i < length && !stop.After(1); ++i) {
    sum += std::exp(score(i) - max);
  }
  const auto total = static_cast<double>(log ? std::log(sum) : sum);
  for (int64_t i = 0; i < length && !stop.After(1); ++i) {
    const double excess = score(i) - max;
    out[i * stride] =
        RoundTo<T>(log ? excess - total : std::exp(excess) / total);
  }
}

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(DType dtype, const Extent& extent, bool log)
      : Kernel("reference:softmax"),
        dtype_(dtype),
        extent_(extent),
        log_(log) {}

  void Run(const KernelArgs& args) const override {
    const auto [outer, length, inner] = extent_;
    VisitDType(dtype_, [&]<typename T>() {
      if constexpr (AnyFloat<T>) {
        StopCheck stop(args.pool);
        for (int64_t set = 0; set < outer * inner && !stop.stopped(); ++set) {
          const int64_t at = extent_.StartOf(set);
          SoftmaxOf(args.input<T>() + at, length, inner, log_,
                    args.output<T>() + at, stop);
        }
      }
    });
  }

 private:
  DType dtype_;
  Extent extent_;
  bool log_;
};

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const SoftmaxSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  if (!IsFloat(input.dtype)) {
    return absl::InvalidArgumentError(
        absl::StrCat("input: a softmax takes floats, not ", input.dtype));
  }
  ABSL_RETURN_IF_ERROR(ResolveAxis("axis", spec.axis, input.rank()).status());
  return InferredTypes{.outputs = {input}};
}

KernelPtr MakeKernel(const SoftmaxSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const TensorType& input = inputs[0];
  const Extent extent = reduce::ExtentAround(
      input.shape, *ResolveAxis("axis", spec.axis, input.rank()));
  if (options.backend == Backend::kReference ||
      input.dtype == DType::kFloat64) {
    return std::make_unique<ReferenceKernel>(input.dtype, extent, spec.log);
  }
  return softmax::MakeSimdKernel(input.dtype, extent, spec.log,
                                 options.threads);
}

Attributes AttributesOf(const SoftmaxSpec& spec) {
  const auto& [axis, log] = spec;
  return Attributes().Int("axis", axis).Flag("log", log);
}

bool CutToTile(SoftmaxSpec& spec, const Box& out, TileInputs& inputs) {
  inputs.boxes[0] = out;
  return !out.Cuts(*ResolveAxis("axis", spec.axis, out.rank()));
}

bool HoistOverTranspose(SoftmaxSpec& spec, DimsView perm,
                        const TensorType& input) {
  spec.axis = perm[FromFront(spec.axis, input.rank())];
  return true;
}

}  // namespace tensord
