#include "kernels/resize/resize.h"

#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "kernels/core/scalar.h"
#include "kernels/resize/axis.h"
#include "kernels/resize/kernels.h"
#include "kernels/resize/layout.h"
#include "kernels/resize/windows.h"

namespace tensord {
namespace {

absl::Status CheckList(std::string_view field, absl::Span<const double> values,
                       int rank) {
  if (values.size() != rank) {
    return Invalid(field, ": ", values.size(), " values given for rank ", rank);
  }
  for (const double value : values) {
    if (!std::isfinite(value)) {
      return Invalid(field, ": ", value, " is not finite");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckShape(const ResizeSpec& spec, const TensorType& input) {
  if (spec.shape.size() != input.rank()) {
    return Invalid("shape: ", spec.shape.size(), " lengths given for rank ",
                   input.rank());
  }
  ABSL_RETURN_IF_ERROR(Validate(TensorType{input.dtype, spec.shape}));
  if (input.elements() == 0 && Product(spec.shape) > 0) {
    return Invalid("shape: ", ToString(spec.shape),
                   " has elements, but the input ", ToString(input.shape),
                   " has none");
  }
  return absl::OkStatus();
}

absl::Status CheckPart(const ResizeSpec& spec) {
  if (spec.part_begin.empty() && spec.part_shape.empty()) {
    return absl::OkStatus();
  }
  bool inside = spec.part_begin.size() == spec.shape.size() &&
                spec.part_shape.size() == spec.shape.size();
  for (int axis = 0; inside && axis < spec.shape.size(); ++axis) {
    const int64_t begin = spec.part_begin[axis];
    const int64_t length = spec.part_shape[axis];
    inside = begin >= 0 && length >= 0 && length <= spec.shape[axis] - begin;
  }
  if (inside) return absl::OkStatus();
  return Invalid("part_shape: ", ToString(spec.part_shape), " from ",
                 ToString(spec.part_begin), " is not a box within ",
                 ToString(spec.shape));
}

absl::Status CheckScales(const ResizeSpec& spec, const TensorType& input) {
  if (spec.scales.empty()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckList("scales", spec.scales, input.rank()));
  if (Product(spec.shape) == 0) return absl::OkStatus();
  for (int axis = 0; axis < input.rank(); ++axis) {
    const double scale = spec.scales[axis];
    if (scale <= 0) return Invalid("scales: ", scale, " is not positive");
    // This keeps all the filters of an axis in proportion to its length.
    if (spec.antialias && 4 * scale * input.shape[axis] < spec.shape[axis]) {
      return Invalid("scales: ", scale, " is less than a quarter of the ratio ",
                     "of the lengths, ", spec.shape[axis], " to ",
                     input.shape[axis]);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckMode(const ResizeSpec& spec, DType dtype) {
  const bool cubic = spec.mode == ResizeMode::kCubic;
  const double a = spec.cubic_coeff_a;
  if (cubic && (std::isnan(a) || std::abs(a) > 4)) {
    return Invalid("cubic_coeff_a: ", a, " must be from -4 to 4");
  }
  if (spec.mode == ResizeMode::kNearest) {
    if (spec.antialias) {
      return Invalid("antialias: needs the linear or cubic mode");
    }
    if (spec.to_float32) {
      return Invalid("to_float32: needs the linear or cubic mode");
    }
  } else if (dtype == DType::kBool || (IsInteger(dtype) && Width(dtype) > 4)) {
    return Invalid("mode: ", cubic ? "cubic" : "linear",
                   " takes floats and integers of up to 32 bits, not ", dtype);
  }
  return absl::OkStatus();
}

absl::StatusOr<resize::Problem> Resolve(const ResizeSpec& spec,
                                        const TensorType& input) {
  ABSL_RETURN_IF_ERROR(CheckMode(spec, input.dtype));
  ABSL_RETURN_IF_ERROR(CheckShape(spec, input));
  ABSL_RETURN_IF_ERROR(CheckPart(spec));
  ABSL_RETURN_IF_ERROR(CheckScales(spec, input));
  resize::Problem problem = {
      .from = input.dtype,
      .to = spec.to_float32 ? DType::kFloat32 : input.dtype};
  if (spec.coordinates == ResizeCoordinates::kCrop) {
    ABSL_RETURN_IF_ERROR(CheckList("roi", spec.roi_begin, input.rank()));
    ABSL_RETURN_IF_ERROR(CheckList("roi", spec.roi_end, input.rank()));
    const double value = IsFloat(problem.to)
                             ? spec.extrapolation_value
                             : std::nearbyint(spec.extrapolation_value);
    const absl::Status fits =
        StoreScalar(value, problem.to, problem.fill.data());
    if (!fits.ok()) return Invalid("extrapolation_value: ", fits.message());
  }
  if (Product(spec.shape) > 0) problem.axes = resize::AxesOf(spec, input.shape);
  for (const resize::SamplingAxis& axis : problem.axes) {
    if (!axis.unchanged() &&
        std::max(axis.in(), axis.out()) > ResizeSpec::kMaxLength) {
      return Invalid("shape: resizing a length of ", axis.in(), " to ",
                     axis.out(), " exceeds the limit of ",
                     ResizeSpec::kMaxLength);
    }
  }
  return problem;
}

// Null for the rare problems that only the reference takes.
KernelPtr MakeSimdKernel(const resize::Problem& problem, int threads) {
  const std::optional<resize::Layout> layout =
      resize::MakeLayout(resize::AssignRoles(problem.axes));
  if (!layout) return nullptr;
  const bool fits_float32 =
      Width(problem.from) <= 2 || problem.from == DType::kFloat32;
  if (layout->Picks() && (fits_float32 || problem.from == problem.to)) {
    return resize::MakePickKernel(*layout, problem.from, problem.to, threads);
  }
  if (!fits_float32) return nullptr;
  return resize::MakeBlendKernel(*layout, problem.from, problem.to, threads);
}

int64_t MaxTableBytes(const resize::Problem& problem) {
  int64_t reference = 0;
  for (const resize::SamplingAxis& axis : problem.axes) {
    if (!axis.unchanged()) reference += axis.FootprintBytes();
  }
  const resize::AxisRoles roles = resize::AssignRoles(problem.axes);
  return std::max(
      reference, resize::MaxLayoutBytes(roles) + resize::MaxWindowBytes(roles));
}

}  // namespace

absl::StatusOr<InferredTypes> InferTypes(const ResizeSpec& spec,
                                         TensorTypes inputs) {
  ABSL_ASSIGN_OR_RETURN(const resize::Problem problem,
                        Resolve(spec, inputs[0]));
  TensorType output = {problem.to,
                       spec.part_shape.empty() ? spec.shape : spec.part_shape};
  if (!spec.to_float32) output.quantization = inputs[0].quantization;
  int64_t work = output.elements();
  for (const resize::SamplingAxis& axis : problem.axes) {
    work = SaturatingMul(work, axis.MaxTaps());
  }
  return InferredTypes{{std::move(output)}, work, MaxTableBytes(problem)};
}

KernelPtr MakeKernel(const ResizeSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  const resize::Problem problem = *Resolve(spec, inputs[0]);
  if (options.backend != Backend::kReference) {
    if (KernelPtr kernel = MakeSimdKernel(problem, options.threads)) {
      return resize::WithExtrapolation(std::move(kernel), problem);
    }
  }
  return resize::MakeReferenceKernel(problem);
}

}  // namespace tensord
