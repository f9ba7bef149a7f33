#include "kernels/resize/axis.h"

#include <algorithm>
#include <cmath>

namespace tensord::resize {

SamplingAxis::SamplingAxis(const ResizeSpec& spec, DimsView input, int axis)
    : in_(input[axis]),
      out_(spec.shape[axis]),
      offset_(spec.part_shape.empty() ? 0 : spec.part_begin[axis]),
      part_(spec.part_shape.empty() ? out_ : spec.part_shape[axis]),
      scale_(spec.scales.empty()
                 ? Fraction{static_cast<double>(out_), static_cast<double>(in_)}
                 : SimplestFraction(spec.scales[axis])),
      radius_(spec.mode == ResizeMode::kCubic ? 2 : 1),
      cubic_coeff_a_(spec.cubic_coeff_a),
      mode_(spec.mode),
      coordinates_(spec.coordinates),
      rounding_(spec.rounding),
      arithmetic_(spec.arithmetic),
      exclude_outside_(spec.exclude_outside) {
  if (spec.antialias) {
    radius_ *= std::max(1.0, scale_.denominator / scale_.numerator);
  }
  if (coordinates_ == ResizeCoordinates::kCrop) {
    roi_begin_ = spec.roi_begin[axis];
    roi_end_ = spec.roi_end[axis];
  }
  resampled_ =
      in_ != out_ || scale_.value() != 1 || roi_begin_ != 0 || roi_end_ != 1;
}

int64_t SamplingAxis::MaxTaps() const {
  if (!resampled_ || mode_ == ResizeMode::kNearest) return 1;
  return static_cast<int64_t>(std::min<double>(in_, std::ceil(2 * radius_)));
}

int64_t SamplingAxis::FootprintBytes() const {
  return SaturatingMul(part_, sizeof(Footprint) + MaxTaps() * sizeof(double));
}

bool SamplingAxis::Outside(int64_t x) const {
  if (!resampled_ || coordinates_ != ResizeCoordinates::kCrop) return false;
  const double position = Position(x);
  const bool inside = position >= 0 && position <= in_ - 1;
  return !inside;
}

double SamplingAxis::Unscale(double x, Fraction scale) const {
  switch (arithmetic_) {
    case ResizeArithmetic::kExact:  // Dividing last keeps exact ties exact.
      return x * scale.denominator / scale.numerator;
    case ResizeArithmetic::kFloat32Step:
      return static_cast<float>(x) *
             static_cast<float>(scale.denominator / scale.numerator);
    case ResizeArithmetic::kFloat32Scale:
      return static_cast<float>(x) / static_cast<float>(scale.value());
  }
  __builtin_unreachable();
}

double SamplingAxis::Position(int64_t x) const {
  x += offset_;
  const double centre = Unscale(x + 0.5, scale_);
  switch (coordinates_) {
    case ResizeCoordinates::kHalfPixel:
      return centre - 0.5;
    case ResizeCoordinates::kHalfPixelSymmetric:
      return (in_ - 1) / 2.0 + Unscale(x - (out_ - 1) / 2.0, scale_);
    case ResizeCoordinates::kPytorchHalfPixel:
      return out_ == 1 ? 0 : centre - 0.5;
    case ResizeCoordinates::kAlignCorners:
      return in_ == 1 || out_ == 1 ? 0 : Unscale(x, {out_ - 1.0, in_ - 1.0});
    case ResizeCoordinates::kAsymmetric:
      return Unscale(x, scale_);
    case ResizeCoordinates::kHalfPixelForNearest:
      return centre;
    case ResizeCoordinates::kCrop:
      const double span = (roi_end_ - roi_begin_) * (in_ - 1);
      return roi_begin_ * (in_ - 1) +
             (out_ == 1 ? span / 2 : x * span / (out_ - 1));
  }
  __builtin_unreachable();
}

int64_t SamplingAxis::Round(double position) const {
  const double below = std::floor(position);
  double fraction = position - below;
  // ONNX Runtime takes what is this near to a half for one.
  if (arithmetic_ == ResizeArithmetic::kFloat32Scale &&
      std::abs(fraction - 0.5) <= 1e-6) {
    fraction = 0.5;
  }
  const bool up = (rounding_ == ResizeRounding::kHalfDown && fraction > 0.5) ||
                  (rounding_ == ResizeRounding::kHalfUp && fraction >= 0.5) ||
                  (rounding_ == ResizeRounding::kCeil && fraction > 0);
  return std::clamp<int64_t>(static_cast<int64_t>(below) + up, 0, in_ - 1);
}

// Up to a factor. It is exactly 0 where the filter crosses the axis.
double SamplingAxis::Weight(double distance) const {
  if (distance >= radius_) return 0;
  if (mode_ == ResizeMode::kLinear) return radius_ - distance;
  const double a = cubic_coeff_a_, d = 2 * distance / radius_;
  return (d - 1) * (d < 1 ? (a + 2) * d * d - d - 1 : a * (d - 2) * (d - 2));
}

Footprint SamplingAxis::Sample(int64_t x) const {
  if (!resampled_) return {offset_ + x, {1}};
  // Asymmetric positions reach the input's end, and a cubic filter still
  // changes there.
  const double last = mode_ == ResizeMode::kCubic ? in_ : in_ - 0.5;
  // Unlike std::clamp, these also tame the NaN that a huge crop can give.
  const double position = std::fmin(std::fmax(Position(x), -0.5), last);
  if (mode_ == ResizeMode::kNearest) return {Round(position), {1}};

  Footprint footprint = {};
  footprint.weights.reserve(MaxTaps());
  double total = 0;
  for (auto cell = static_cast<int64_t>(std::floor(position - radius_));
       cell <= position + radius_; ++cell) {
    const double weight = Weight(std::abs(cell - position));
    const int64_t source = std::clamp<int64_t>(cell, 0, in_ - 1);
    if (weight == 0 || (exclude_outside_ && source != cell)) continue;
    if (footprint.weights.empty()) footprint.first = source;
    footprint.weights.resize(source - footprint.first + 1);
    footprint.weights.back() += weight;
    total += weight;
  }
  // What is left of a cubic filter inside the input may cancel.
  if (std::abs(total) < 1e-9) return {Round(position), {1}};
  for (double& weight : footprint.weights) weight /= total;
  return footprint;
}

std::vector<SamplingAxis> AxesOf(const ResizeSpec& spec, DimsView input) {
  std::vector<SamplingAxis> axes;
  axes.reserve(input.size());
  for (int axis = 0; axis < input.size(); ++axis) {
    axes.emplace_back(spec, input, axis);
  }
  return axes;
}

}  // namespace tensord::resize
