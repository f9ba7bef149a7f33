#include "kernels/overlap_add/overlap_add.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "kernels/core/stop_check.h"
#include "kernels/overlap_add/problem.h"
#include "kernels/overlap_add/tile_kernel.h"

namespace tensord {
namespace {

using overlap_add::Placement;
using overlap_add::Problem;

template <typename T>
class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Problem& problem)
      : Kernel("reference:overlap_add"), problem_(problem) {}

  void Run(const KernelArgs& args) const override {
    const int64_t channels = problem_.channels;
    const int64_t cells = problem_.Total(&Placement::length);
    const int64_t taps = problem_.Total(&Placement::window);
    const int64_t patches = problem_.Total(&Placement::patches);
    const T* in = args.input<T>();
    StopCheck stop(args.pool);
    for (int64_t image = 0; image < problem_.batch; ++image) {
      T* out = args.output<T>() + image * cells * channels;
      std::fill_n(out, cells * channels, T());
      for (int64_t i = 0; i < patches * taps; ++i, in += channels) {
        if (stop.After(channels)) return;
        const int64_t cell = CellOf(i / taps, i % taps);
        for (int64_t c = 0; c < channels && cell >= 0; ++c) {
          out[cell * channels + c] += in[c];
        }
      }
    }
  }

 private:
  // All three count through every axis. It is -1 outside the output.
  int64_t CellOf(int64_t patch, int64_t tap) const {
    int64_t cell = 0, step = 1;
    for (const Placement& axis : std::views::reverse(problem_.axes)) {
      const int64_t at = axis.Target(patch % axis.patches, tap % axis.window);
      if (at < 0 || at >= axis.length) return -1;
      cell += at * step;
      step *= axis.length;
      patch /= axis.patches;
      tap /= axis.window;
    }
    return cell;
  }

  Problem problem_;
};

absl::Status CheckAmounts(std::string_view field, DimsView amounts, int axes,
                          int64_t least) {
  if (std::ssize(amounts) != axes) {
    return Invalid(field, ": ", ToString(amounts),
                   " needs an entry for each of ", axes, " spatial axes");
  }
  for (const int64_t amount : amounts) {
    if (amount >= least && amount <= OverlapAddSpec::kMaxAmount) continue;
    return Invalid(field, ": ", ToString(amounts), " must be from ", least,
                   " to ", OverlapAddSpec::kMaxAmount);
  }
  return absl::OkStatus();
}

Problem ProblemOf(const OverlapAddSpec& spec, DimsView input) {
  Problem problem = {.batch = input.front(), .channels = input.back()};
  const size_t count = spec.lengths.size();
  for (size_t i = 0; i < count; ++i) {
    problem.axes[problem.axes.size() - count + i] = {
        input[1 + i],    input[1 + count + i], spec.lengths[i],
        spec.strides[i], spec.dilations[i],    spec.pads_begin[i]};
  }
  return problem;
}

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const OverlapAddSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  const DimsView shape = input.shape;
  const int axes = input.rank() / 2 - 1;
  if (input.dtype != DType::kFloat32 && input.dtype != DType::kFloat64) {
    return Invalid("input: must be FLOAT32 or FLOAT64, not ", input.dtype);
  }
  if (input.rank() % 2 != 0 || axes < 1 || axes > OverlapAddSpec::kMaxAxes) {
    return Invalid("input: its rank ", input.rank(), " must be 4, 6 or 8");
  }
  ABSL_RETURN_IF_ERROR(CheckAmounts("input", shape.subspan(1, axes), axes, 1));
  ABSL_RETURN_IF_ERROR(
      CheckAmounts("window", shape.subspan(1 + axes, axes), axes, 1));
  ABSL_RETURN_IF_ERROR(CheckAmounts("strides", spec.strides, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckAmounts("dilations", spec.dilations, axes, 1));
  ABSL_RETURN_IF_ERROR(CheckAmounts("pads", spec.pads_begin, axes, 0));
  ABSL_RETURN_IF_ERROR(CheckAmounts("output_shape", spec.lengths, axes, 1));

  TensorType output = {input.dtype, spec.lengths};
  output.shape.insert(output.shape.begin(), shape.front());
  output.shape.push_back(shape.back());
  // Each tile tries every tap.
  const Problem problem = ProblemOf(spec, shape);
  return InferredTypes{
      .outputs = {output},
      .work = SaturatingMul(overlap_add::CountTiles(problem),
                            problem.Total(&Placement::window))};
}

KernelPtr MakeKernel(const OverlapAddSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const Problem problem = ProblemOf(spec, inputs[0].shape);
  if (inputs[0].dtype == DType::kFloat64) {
    return std::make_unique<ReferenceKernel<double>>(problem);
  }
  if (options.backend == Backend::kReference) {
    return std::make_unique<ReferenceKernel<float>>(problem);
  }
  return overlap_add::MakeTileKernel(problem);
}

Attributes AttributesOf(const OverlapAddSpec& spec) {
  const auto& [lengths, strides, dilations, pads_begin] = spec;
  Attributes all;
  all.Ints("lengths", lengths).Ints("strides", strides);
  return all.Ints("dilations", dilations).Ints("pads_begin", pads_begin);
}

}  // namespace tensord
