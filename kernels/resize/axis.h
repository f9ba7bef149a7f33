// Which cells of the input each position of the output reads, along one axis.

#ifndef TENSORD_KERNELS_RESIZE_AXIS_H_
#define TENSORD_KERNELS_RESIZE_AXIS_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/resize/fraction.h"
#include "kernels/resize/resize.h"

namespace tensord::resize {

// Consecutive cells of the input. The weights sum to 1. Those of a cubic filter
// may be negative, or 0 for a cell that must not be read.
struct Footprint {
  int64_t first;
  absl::InlinedVector<double, 2> weights;
};

class SamplingAxis {
 public:
  // The spec's lists have one entry for each axis, or may be empty.
  SamplingAxis(const ResizeSpec& spec, DimsView input, int axis);

  int64_t in() const { return in_; }

  // Of the part that is wanted, from whose start positions count.
  int64_t out() const { return part_; }

  // Whether position x reads cell x alone.
  bool unchanged() const { return !resampled_ && part_ == in_; }

  // No footprint is longer.
  int64_t MaxTaps() const;

  // Of the footprints of all positions.
  int64_t FootprintBytes() const;

  // Whether a crop puts `x` beyond the input. The other positions form one run.
  bool Outside(int64_t x) const;

  // Always within the input, even for a position that is Outside().
  Footprint Sample(int64_t x) const;

 private:
  double Position(int64_t x) const;
  double Unscale(double x, Fraction scale) const;
  int64_t Round(double position) const;
  double Weight(double distance) const;

  int64_t in_;
  int64_t out_;
  int64_t offset_;
  int64_t part_;

  Fraction scale_;

  double radius_;  // Of the filter, in cells.
  double cubic_coeff_a_;
  double roi_begin_ = 0;
  double roi_end_ = 1;
  ResizeMode mode_;
  ResizeCoordinates coordinates_;
  ResizeRounding rounding_;
  ResizeArithmetic arithmetic_;
  bool exclude_outside_;
  bool resampled_;
};

std::vector<SamplingAxis> AxesOf(const ResizeSpec& spec, DimsView input);

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_AXIS_H_
