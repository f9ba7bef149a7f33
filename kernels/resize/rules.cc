// What the planner knows about resize. See kernels/core/rules.h.

#include <utility>

#include "kernels/resize/resize.h"

namespace tensord {

Attributes AttributesOf(const ResizeSpec& spec) {
  const auto& [shape, scales, mode, coordinates, rounding, arithmetic,
               antialias, exclude_outside, cubic_coeff_a, roi_begin, roi_end,
               extrapolation_value, to_float32, part_begin, part_shape] = spec;
  Attributes all;
  all.Ints("shape", shape).Reals("scales", scales);
  all.Choice("mode", mode, "NEAREST LINEAR CUBIC");
  if (mode == ResizeMode::kCubic) all.Real("cubic_coeff_a", cubic_coeff_a);
  all.Choice("coordinates", coordinates,
             "HALF_PIXEL HALF_PIXEL_SYMMETRIC PYTORCH_HALF_PIXEL ALIGN_CORNERS "
             "ASYMMETRIC HALF_PIXEL_FOR_NEAREST CROP");
  all.Choice("rounding", rounding, "HALF_DOWN HALF_UP FLOOR CEIL");
  all.Choice("arithmetic", arithmetic, "EXACT FLOAT32_STEP FLOAT32_SCALE");
  all.Flag("antialias", antialias).Flag("exclude_outside", exclude_outside);
  if (coordinates == ResizeCoordinates::kCrop) {
    all.Reals("roi_begin", roi_begin).Reals("roi_end", roi_end);
    all.Real("extrapolation_value", extrapolation_value);
  }
  all.Ints("part_begin", part_begin).Ints("part_shape", part_shape);
  return all.Flag("to_float32", to_float32);
}

// Reads all of each axis that changes. Every part has its own tables, which
// antialiasing would make as large as its output.
bool CutToTile(ResizeSpec& spec, const Box& out, TileInputs& inputs) {
  if (!spec.part_shape.empty() ||
      spec.coordinates == ResizeCoordinates::kCrop) {
    return false;
  }
  Box& in = inputs.boxes[0];
  ResizeSpec cut = spec;
  cut.part_begin = out.begin;
  cut.part_shape = out.shape;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (in.whole[axis] == out.whole[axis] &&
        (spec.scales.empty() || spec.scales[axis] == 1)) {
      in.Follow(axis, out, axis);
      cut.shape[axis] = out.shape[axis];
      cut.part_begin[axis] = 0;
    } else if (out.Cuts(axis) && spec.antialias) {
      return false;
    }
  }
  inputs.variant = cut.part_begin;
  spec = std::move(cut);
  return true;
}

bool Shrinks(const ResizeSpec& spec, const TensorType& input) {
  return Product(spec.shape) < input.elements() && spec.part_shape.empty() &&
         spec.coordinates != ResizeCoordinates::kCrop;
}

bool HoistOverTranspose(ResizeSpec& spec, DimsView perm,
                        const TensorType& input) {
  // Blending in another order could round an integer's half the other way.
  const bool rounds = spec.mode != ResizeMode::kNearest &&
                      !IsFloat(input.dtype) && !spec.to_float32;
  if (rounds || !spec.part_shape.empty() ||
      spec.coordinates == ResizeCoordinates::kCrop) {
    return false;
  }
  const ResizeSpec late = spec;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    spec.shape[perm[axis]] = late.shape[axis];
    if (!spec.scales.empty()) spec.scales[perm[axis]] = late.scales[axis];
  }
  return true;
}

}  // namespace tensord
