#include "kernels/reduce/reduce.h"

#include <bit>
#include <cfenv>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "kernels/reduce/implementations.h"
#include "kernels/reduce/range_check.h"

namespace tensord {
namespace reduce {
namespace {

using enum ReduceKind;

constexpr std::string_view kKindNames[] = {
    "SUM", "MEAN", "MAX",        "MIN",     "PROD",
    "L1",  "L2",   "SUM_SQUARE", "LOG_SUM", "LOG_SUM_EXP",
    "ANY", "ALL",  "ARG_MAX",    "ARG_MIN"};

std::string_view Name(ReduceKind kind) {
  return kKindNames[static_cast<int>(kind)];
}

constexpr bool IsTruth(ReduceKind kind) { return kind == kAny || kind == kAll; }

absl::Status CheckKind(ReduceKind kind, const TensorType& input) {
  if (static_cast<size_t>(kind) >= std::size(kKindNames)) {
    return Invalid("kind: ", static_cast<int>(kind), " is not a known kind");
  }
  if (input.dtype == DType::kBool && kind != kMax && kind != kMin &&
      !IsTruth(kind) && !IsArg(kind)) {
    return Invalid("kind: ", Name(kind),
                   " does not take BOOL; only MAX, MIN, ANY, ALL, ARG_MAX and "
                   "ARG_MIN do");
  }
  if (IsInteger(input.dtype) && !input.quantization &&
      (kind == kL2 || kind == kLogSum || kind == kLogSumExp)) {
    return Invalid("kind: ", Name(kind),
                   " takes floats and quantized tensors, not plain ",
                   input.dtype);
  }
  return absl::OkStatus();
}

absl::Status CheckScale(std::string_view field, Quantization quantization) {
  if (quantization.scale > 0) return absl::OkStatus();
  return Invalid(field, ".scale: ", quantization.scale,
                 " must be positive for a reduction");
}

absl::Status CheckOptions(const ReduceSpec& spec, const TensorType& input) {
  if (spec.select_last_index && !IsArg(spec.kind)) {
    return Invalid("select_last_index: applies to ARG_MAX and ARG_MIN, not to ",
                   Name(spec.kind));
  }
  if (input.quantization) {
    ABSL_RETURN_IF_ERROR(CheckScale("quantization", *input.quantization));
  }
  if (!spec.output_quantization) return absl::OkStatus();
  if (!input.quantization) {
    return Invalid("output_quantization: applies only to a quantized input");
  }
  if (IsTruth(spec.kind) || IsArg(spec.kind)) {
    return Invalid("output_quantization: does not apply to ", Name(spec.kind),
                   ", whose result is not quantized");
  }
  ABSL_RETURN_IF_ERROR(
      Validate("output_quantization", *spec.output_quantization, input.dtype));
  return CheckScale("output_quantization", *spec.output_quantization);
}

// Bit i is set if axis i is reduced.
absl::StatusOr<uint32_t> ResolveReducedAxes(const ReduceSpec& spec, int rank) {
  if (spec.axes.empty() && !spec.noop_with_empty_axes) return (1u << rank) - 1;
  uint32_t reduced = 0;
  for (const int64_t given : spec.axes) {
    ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis("axes", given, rank));
    reduced |= 1u << axis;
  }
  return reduced;
}

TensorType OutputType(const ReduceSpec& spec, const TensorType& input,
                      uint32_t reduced) {
  TensorType output{input.dtype};
  for (int axis = 0; axis < input.rank(); ++axis) {
    if ((reduced >> axis & 1) == 0) {
      output.shape.push_back(input.shape[axis]);
    } else if (spec.keep_dims) {
      output.shape.push_back(1);
    }
  }
  if (IsArg(spec.kind)) {
    output.dtype = DType::kInt64;
  } else if (IsTruth(spec.kind)) {
    output.dtype = DType::kBool;
  } else {
    output.quantization = spec.output_quantization ? spec.output_quantization
                                                   : input.quantization;
  }
  return output;
}

absl::StatusOr<Problem> Describe(const ReduceSpec& spec,
                                 const TensorType& input) {
  ABSL_RETURN_IF_ERROR(CheckKind(spec.kind, input));
  ABSL_RETURN_IF_ERROR(CheckOptions(spec, input));
  ABSL_ASSIGN_OR_RETURN(const uint32_t reduced,
                        ResolveReducedAxes(spec, input.rank()));
  if (IsArg(spec.kind) && std::popcount(reduced) != 1) {
    return Invalid("axes: ", ToString(spec.axes), " selects ",
                   std::popcount(reduced), " axes, but ", Name(spec.kind),
                   " takes exactly one");
  }
  Layout layout = Normalize(input.shape, reduced);
  if (SetSize(layout) == 0 &&
      (IsArg(spec.kind) || (spec.kind == kMean && !IsFloat(input.dtype)))) {
    return Invalid("axes: ", ToString(spec.axes), " selects no elements of ",
                   ToString(input), ", and their ", Name(spec.kind),
                   " is undefined");
  }
  return Problem{spec.kind, spec.select_last_index, input,
                 OutputType(spec, input, reduced), std::move(layout)};
}

// Adds a second try to `fast`, if its partial results can go out of range.
KernelPtr Guarded(KernelPtr fast, const Problem& problem) {
  using enum DType;
  constexpr int kOutOfRange = FE_OVERFLOW | FE_UNDERFLOW;
  const DType dtype = problem.input.dtype;
  const auto or_reference = [&](int exceptions) {
    return WithRangeCheck(std::move(fast), exceptions,
                          MakeReferenceKernel(problem));
  };
  switch (problem.kind) {
    case kProd:
      // Most long products underflow, and rightly come out as 0.
      if (IsInteger(dtype) && !problem.input.quantization) return fast;
      return or_reference(FE_OVERFLOW);
    case kMean:
      if (IsInteger(dtype) && Width(dtype) >= 4) {
        return or_reference(FE_OVERFLOW);
      }
      [[fallthrough]];
    case kSum:
    case kL1:
    case kL2:
    case kSumSquare:
    case kLogSum:
      if (dtype == kFloat64) return or_reference(kOutOfRange);
      if (dtype != kFloat32 && dtype != kBfloat16) return fast;
      return WithRangeCheck(std::move(fast), kOutOfRange,
                            MakeFoldKernel(problem, /*wide=*/true));
    default:
      return fast;
  }
}

KernelPtr Choose(const Problem& problem, const KernelOptions& options) {
  if (options.backend == Backend::kReference || problem.input.elements() == 0 ||
      (problem.kind == kLogSumExp && problem.input.dtype == DType::kFloat64)) {
    return MakeReferenceKernel(problem);
  }
  if (IsArg(problem.kind)) return MakeArgKernel(problem);
  KernelPtr fast;
  if (options.backend == Backend::kOnednn) {
    fast = MakeOnednnKernel(problem, options.threads);
  }
  return Guarded(fast ? std::move(fast) : MakeFoldKernel(problem), problem);
}

}  // namespace
}  // namespace reduce

absl::StatusOr<InferredTypes> InferTypes(const ReduceSpec& spec,
                                         TensorTypes inputs) {
  ABSL_ASSIGN_OR_RETURN(const reduce::Problem problem,
                        reduce::Describe(spec, inputs[0]));
  // An exponential takes far longer than reading its argument.
  const int64_t each = spec.kind == ReduceKind::kLogSumExp ? 8 : 1;
  return InferredTypes{.outputs = {problem.output},
                       .work = SaturatingMul(inputs[0].elements(), each)};
}

KernelPtr MakeKernel(const ReduceSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  return reduce::Choose(*reduce::Describe(spec, inputs[0]), options);
}

}  // namespace tensord
