// Resize, and Upsample, which came before it.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/resize/fraction.h"
#include "kernels/resize/resize.h"
#include "server/formats/common/errors.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

enum class Aspect { kStretch, kNotLarger, kNotSmaller };

// Saturates, so that the builder refuses what is too long.
int64_t ToLength(double length) {
  return static_cast<int64_t>(std::min(length, 0x1p62));
}

absl::Status ApplyScales(const std::vector<double>& scales, DimsView axes,
                         ResizeSpec& spec) {
  ABSL_RETURN_IF_ERROR(CheckLength("scales", scales.size(), axes.size()));
  spec.scales.assign(spec.shape.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!std::isnormal(static_cast<float>(scales[i])) || scales[i] < 0) {
      return Invalid("scales: ", scales[i], " is not finite and above 0");
    }
    // As PyTorch had it before the export: 0.7 of 10 is 7 and not 6.
    const double scale = resize::SimplestFraction(scales[i]).value();
    spec.scales[axes[i]] = scale;
    spec.shape[axes[i]] = ToLength(scale * spec.shape[axes[i]]);
  }
  return absl::OkStatus();
}

// A scale such as 1.05 may leave a length as it is. ONNX Runtime then copies
// the input if no length changes, and PyTorch's linear and antialiased modes
// skip each such axis.
void DropIdleScales(DimsView input, ResizeSpec& spec) {
  using enum ResizeCoordinates;
  const bool by_axis =
      (spec.mode == ResizeMode::kLinear || spec.antialias) &&
      (spec.coordinates == kHalfPixel || spec.coordinates == kPytorchHalfPixel);
  if (!by_axis && DimsView(spec.shape) != input) return;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (spec.shape[axis] == input[axis]) spec.scales[axis] = 1;
  }
}

absl::Status ApplySizes(DimsView sizes, DimsView axes, Aspect aspect,
                        ResizeSpec& spec) {
  ABSL_RETURN_IF_ERROR(CheckLength("sizes", sizes.size(), axes.size()));
  if (aspect == Aspect::kStretch) {
    for (size_t i = 0; i < axes.size(); ++i) spec.shape[axes[i]] = sizes[i];
    return absl::OkStatus();
  }
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i] < 1 || spec.shape[axes[i]] < 1) {
      return Invalid("sizes: ", ToString(spec.shape), " and ", ToString(sizes),
                     " need lengths above 0 to keep an aspect ratio");
    }
    ratios.push_back(static_cast<double>(sizes[i]) / spec.shape[axes[i]]);
  }
  const double scale = aspect == Aspect::kNotLarger ? std::ranges::min(ratios)
                                                    : std::ranges::max(ratios);
  spec.scales.assign(spec.shape.size(), 1);
  for (const int64_t axis : axes) {
    spec.scales[axis] = scale;
    spec.shape[axis] = ToLength(scale * spec.shape[axis] + 0.5);
  }
  return absl::OkStatus();
}

absl::Status ApplyRoi(const NodeContext& context, DimsView axes,
                      ResizeSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> roi, context.RealsOf("roi"));
  ABSL_RETURN_IF_ERROR(CheckLength("roi", roi.size(), 2 * axes.size()));
  spec.roi_begin.assign(spec.shape.size(), 0);
  spec.roi_end.assign(spec.shape.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    spec.roi_begin[axes[i]] = roi[i];
    spec.roi_end[axes[i]] = roi[axes.size() + i];
  }
  spec.extrapolation_value = context.Real("extrapolation_value", 0);
  return absl::OkStatus();
}

// ONNX leaves the rounding of positions open, and the nearest cell depends on
// it.
ResizeArithmetic ChooseArithmetic(const ResizeSpec& spec, bool by_scales) {
  using enum ResizeArithmetic;
  if (spec.mode != ResizeMode::kNearest) return kExact;
  switch (spec.coordinates) {
    case ResizeCoordinates::kAsymmetric:
    case ResizeCoordinates::kHalfPixelForNearest:
      // These are the forms in which PyTorch and TensorFlow export it.
      if (spec.rounding == ResizeRounding::kFloor) return kFloat32Step;
      [[fallthrough]];
    case ResizeCoordinates::kHalfPixel:
    case ResizeCoordinates::kPytorchHalfPixel:
      return by_scales ? kFloat32Scale : kExact;
    default:
      return kExact;
  }
}

// Pillow and PyTorch resize the width of an 8-bit image first, and saturate
// before they resize its height. That shows where a cubic filter overshoots.
Expr ResizeEachAxis(const NodeContext& context, const ResizeSpec& whole) {
  // So that errors are in terms of the whole.
  ABSL_RETURN_IF_ERROR(InferTypes(whole, {context.type()}).status());
  Expr y = context.input();
  ResizeSpec step = whole;
  step.shape = context.type().shape;
  for (size_t axis = step.shape.size(); axis-- > 0;) {
    const double scale = whole.scales.empty() ? 1 : whole.scales[axis];
    if (step.shape[axis] == whole.shape[axis] && scale == 1) continue;
    step.shape[axis] = whole.shape[axis];
    if (!whole.scales.empty()) {
      step.scales.assign(step.shape.size(), 1);
      step.scales[axis] = scale;
    }
    y = context.Add(step, {y});
  }
  return y;
}

Expr Resize(const NodeContext& context) {
  using enum Aspect;
  using enum ResizeCoordinates;
  using enum ResizeMode;
  using enum ResizeRounding;
  ResizeSpec spec{
      .shape = context.type().shape,
      .mode = context.Choice("mode", {kNearest, kLinear, kCubic}),
      .coordinates = context.Choice(
          "coordinate_transformation_mode",
          {kHalfPixel, kHalfPixelSymmetric, kPytorchHalfPixel, kAlignCorners,
           kAsymmetric, kHalfPixelForNearest, kCrop}),
      .rounding =
          context.Choice("nearest_mode", {kHalfDown, kHalfUp, kFloor, kCeil}),
      .antialias = context.Flag("antialias"),
      .exclude_outside = context.Flag("exclude_outside"),
      .cubic_coeff_a = context.Real("cubic_coeff_a", -0.75)};

  ABSL_ASSIGN_OR_RETURN(Dims axes, context.IntsOf("axes"));
  if (axes.empty()) axes = Sequence(0, spec.shape.size());
  ABSL_ASSIGN_OR_RETURN(axes, ResolveAxes("axes", axes, spec.shape.size()));
  ABSL_ASSIGN_OR_RETURN(const auto scales, context.RealsOf("scales"));
  ABSL_ASSIGN_OR_RETURN(const Dims sizes, context.IntsOf("sizes"));
  if (scales.empty() == sizes.empty()) {
    return Invalid("scales: give either these or sizes");
  }
  const Aspect aspect = context.Choice("keep_aspect_ratio_policy",
                                       {kStretch, kNotLarger, kNotSmaller});
  if (sizes.empty()) {
    ABSL_RETURN_IF_ERROR(ApplyScales(scales, axes, spec));
    DropIdleScales(context.type().shape, spec);
  } else {
    ABSL_RETURN_IF_ERROR(ApplySizes(sizes, axes, aspect, spec));
  }
  if (spec.coordinates == kCrop) {
    ABSL_RETURN_IF_ERROR(ApplyRoi(context, axes, spec));
  }
  if (context.node().op->since <= 10) {
    // Its text leaves positions open; this is what its tests expect.
    spec.coordinates = kAsymmetric;
    spec.rounding = std::ranges::max(scales) > 1 ? kFloor : kCeil;
  }
  spec.arithmetic = ChooseArithmetic(spec, /*by_scales=*/sizes.empty());
  if (spec.mode == kCubic && spec.antialias && spec.coordinates != kCrop &&
      context.type().dtype == DType::kUint8) {
    return ResizeEachAxis(context, spec);
  }
  return context.Add(std::move(spec), {context.input()});
}

Expr Upsample(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const auto scales, context.RealsOf("scales"));
  ABSL_RETURN_IF_ERROR(
      CheckLength("scales", scales.size(), context.type().rank()));
  for (const double scale : scales) {
    if (scale < 1) return Invalid("scales: ", scale, " is below 1");
  }
  return Resize(context);
}

constexpr OpSchema kResizeTable[] = {
    {"Upsample", 7, Upsample, "X scales", "mode:nearest|linear scales:floats"},
    {"Resize", 10, Resize, "X scales", "mode:nearest|linear"},
    {"Resize", 11, Resize, "X roi? scales? sizes?",
     "mode:nearest|linear|cubic antialias:int axes:ints exclude_outside:int "
     "extrapolation_value:float cubic_coeff_a:float "
     "keep_aspect_ratio_policy:stretch|not_larger|not_smaller "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|"
     "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|"
     "tf_crop_and_resize"},
};

}  // namespace

absl::Span<const OpSchema> ResizeOperators() { return kResizeTable; }

}  // namespace tensord::formats::onnx_format
