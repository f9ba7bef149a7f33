// Resamples a tensor to other lengths.
//
// Axes are independent. Along each, a coordinate rule puts output position x
// somewhere in the input, and the cells around there get weights (axis.h). From
// 4 cells to 2 by kHalfPixel, x = 1 lies at 2.5: kLinear takes half each of
// cells 2 and 3, and kNearest rounds to one of them. The weights are tabulated
// when the kernel is made, for rows (layout.h) and for columns (windows.h).

#ifndef TENSORD_KERNELS_RESIZE_RESIZE_H_
#define TENSORD_KERNELS_RESIZE_RESIZE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

enum class ResizeMode { kNearest, kLinear, kCubic };

// Where output position x of m lies in an input of length n.
enum class ResizeCoordinates {
  kHalfPixel,            // (x + 0.5) / scale - 0.5
  kHalfPixelSymmetric,   // The same, centred when n * scale is not whole.
  kPytorchHalfPixel,     // As kHalfPixel, but at the start if m is 1.
  kAlignCorners,         // x * (n - 1) / (m - 1)
  kAsymmetric,           // x / scale
  kHalfPixelForNearest,  // (x + 0.5) / scale
  kCrop,  // Evenly from roi_begin * (n - 1) to roi_end * (n - 1).
};

enum class ResizeRounding { kHalfDown, kHalfUp, kFloor, kCeil };

// How positions are computed. It decides where one that lies exactly between
// two choices falls: from 26 cells to 22, rounding down, x = 11 reads cell 13
// by kExact and cell 12 by kFloat32Step.
enum class ResizeArithmetic {
  kExact,
  kFloat32Step,   // x * (1 / scale), as in PyTorch and TensorFlow.
  kFloat32Scale,  // x / scale, as in ONNX Runtime.
};

// The meaning is that of ONNX's Resize. kNearest takes every type. The others
// take floats and integers of up to 32 bits, which they round to nearest and
// saturate, once for all axes.
// A cell that gets no weight has no effect, even if it is NaN, and an axis that
// keeps its length at a scale of 1 is left alone unless it is cropped.
struct ResizeSpec {
  static constexpr std::string_view kName = "resize";

  // Of any other axis, before and after. A plan has tables of these lengths.
  static constexpr int64_t kMaxLength = 1 << 22;

  Dims shape;  // Of the output.

  // One for each axis, each taken as its resize::SimplestFraction(). Empty
  // means the ratios of the lengths.
  std::vector<double> scales;

  ResizeMode mode = ResizeMode::kNearest;
  ResizeCoordinates coordinates = ResizeCoordinates::kHalfPixel;
  ResizeRounding rounding = ResizeRounding::kHalfDown;  // For kNearest.
  ResizeArithmetic arithmetic = ResizeArithmetic::kExact;

  // For kLinear and kCubic: widens the filter when shrinking, and gives no
  // weight to the cells beyond an edge in place of repeating the edge.
  bool antialias = false;
  bool exclude_outside = false;

  // For kCubic: the slope of Keys' filter at a distance of 1, from -4 to 4.
  double cubic_coeff_a = -0.75;

  // For kCrop: one for each axis, and what a position outside the input gives.
  std::vector<double> roi_begin;
  std::vector<double> roi_end;
  double extrapolation_value = 0;

  // For kLinear and kCubic: gives FLOAT32, as if the input had been cast to it
  // first.
  bool to_float32 = false;

  // If not empty, the result is only this box of the output.
  Dims part_begin;
  Dims part_shape;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const ResizeSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ResizeSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ResizeSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(ResizeSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(ResizeSpec& spec, DimsView perm,
                        const TensorType& input);

// Whether it resizes all of `input` to fewer elements.
bool Shrinks(const ResizeSpec& spec, const TensorType& input);

}  // namespace tensord

#endif  // TENSORD_KERNELS_RESIZE_RESIZE_H_
