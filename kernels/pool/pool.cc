#include "kernels/pool/pool.h"

#include <cmath>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/pool/axis.h"
#include "kernels/pool/implementations.h"
#include "kernels/pool/planes.h"
#include "kernels/pool/problem.h"
#include "kernels/pool/table_estimate.h"
#include "kernels/reduce/reduce.h"

namespace tensord {
namespace pool {
namespace {

// How many times dearer a cell is for LP with a `p` other than 1 or 2.
constexpr int64_t kPowerWork = 16;

std::string_view Name(PoolKind kind) {
  constexpr std::string_view kNames[] = {"MAX", "AVERAGE", "LP", "RMS",
                                         "ARG_MAX"};
  return kNames[static_cast<int>(kind)];
}

absl::Status CheckInput(PoolKind kind, const TensorType& input) {
  if (input.rank() < 3 || input.rank() > 5) {
    return absl::InvalidArgumentError(absl::StrCat(
        "shape: ", ToString(input.shape), " has rank ", input.rank(),
        "; a pool takes batch, channels and 1 to 3 spatial axes"));
  }
  const DType dtype = input.dtype;
  const bool averages = kind == PoolKind::kAverage;
  if (kind != PoolKind::kMax && kind != PoolKind::kArgMax && !IsFloat(dtype) &&
      !(averages && IsInteger(dtype) && Width(dtype) <= 4)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "kind: ", Name(kind), " takes floats",
        averages ? " and integers of up to 32 bits" : "", ", not ", dtype));
  }
  if (input.quantization && input.quantization->scale < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("quantization.scale: ", input.quantization->scale,
                     " must be positive for a pool"));
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const PoolSpec& spec) {
  const PoolKind kind = spec.kind;
  if (spec.p && kind != PoolKind::kLp) {
    return absl::InvalidArgumentError(
        absl::StrCat("p: ", *spec.p, " applies only to LP, not ", Name(kind)));
  }
  if (spec.p && !(std::isfinite(*spec.p) && *spec.p > 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("p: ", *spec.p, " must be finite and above 0"));
  }
  if (spec.count_padding && kind != PoolKind::kAverage &&
      kind != PoolKind::kRms) {
    return absl::InvalidArgumentError(absl::StrCat(
        "count_padding: applies only to AVERAGE and RMS, not ", Name(kind)));
  }
  if (spec.activation != Activation::kNone && kind == PoolKind::kArgMax) {
    return absl::InvalidArgumentError("activation: does not apply to ARG_MAX");
  }
  return absl::OkStatus();
}

absl::StatusOr<WindowAxes> AxesOf(const PoolSpec& spec,
                                  const TensorType& input) {
  return ResolveAxes(
      spec, DimsView(input.shape)
                .subspan(FirstSpatialAxis(spec.layout), input.rank() - 2));
}

// A global average or maximum is a reduction, whose loops suit long windows.
KernelPtr MakeReduction(const Problem& problem, const KernelOptions& options) {
  const bool mean =
      problem.kind == PoolKind::kAverage && IsFloat(problem.dtype);
  const WindowAxis& axis = problem.axes[0];
  if (problem.axes.size() > 1 || !axis.IsWhole() || problem.bounds ||
      !(mean || problem.kind == PoolKind::kMax)) {
    return nullptr;
  }
  return MakeKernel(
      ReduceSpec{mean ? ReduceKind::kMean : ReduceKind::kMax, {1}},
      {{problem.dtype, {problem.outer, axis.length, problem.inner}}}, options);
}

bool SuitsOnednn(const Problem& problem) {
  return problem.kind == PoolKind::kAverage && problem.inner >= 48 &&
         problem.window_cells() <= 9;
}

}  // namespace
}  // namespace pool

absl::StatusOr<InferredTypes> InferTypes(const PoolSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  ABSL_RETURN_IF_ERROR(pool::CheckInput(spec.kind, input));
  ABSL_RETURN_IF_ERROR(pool::CheckOptions(spec));
  ABSL_ASSIGN_OR_RETURN(const pool::WindowAxes axes, pool::AxesOf(spec, input));

  TensorType output = input;
  if (spec.kind == PoolKind::kArgMax) output = {DType::kInt64, input.shape};
  const double p = spec.p.value_or(2);
  int64_t cell_work = p == 1 || p == 2 ? 1 : pool::kPowerWork;
  int index = pool::FirstSpatialAxis(spec.layout);
  for (const pool::WindowAxis& axis : axes) {
    output.shape[index++] = axis.outputs;
    cell_work = SaturatingMul(cell_work, axis.window);
  }
  InferredTypes inferred = {
      .outputs = {output}, .work = SaturatingMul(output.elements(), cell_work)};
  if (output.elements() > 0 && Validate(output).ok()) {
    inferred.table_bytes =
        pool::EstimateTableBytes(pool::Normalize(spec, input, axes));
  }
  return inferred;
}

KernelPtr MakeKernel(const PoolSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const pool::Problem problem =
      pool::Normalize(spec, inputs[0], *pool::AxesOf(spec, inputs[0]));
  const Backend backend = options.backend;
  KernelPtr kernel;
  if (backend == Backend::kOnednn ||
      (backend == Backend::kAuto && pool::SuitsOnednn(problem))) {
    kernel = pool::MakeOnednn(problem, options.threads);
  }
  if (backend != Backend::kReference) {
    if (!kernel) kernel = pool::MakeReduction(problem, options);
    if (!kernel) kernel = pool::MakePlanes(problem, options.threads);
    if (!kernel) kernel = pool::MakeSimd(problem, options.threads);
  }
  return kernel ? std::move(kernel) : pool::MakeReference(problem);
}

}  // namespace tensord
