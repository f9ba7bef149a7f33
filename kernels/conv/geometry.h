// Which pixels a convolution reads.

#ifndef TENSORD_KERNELS_CONV_GEOMETRY_H_
#define TENSORD_KERNELS_CONV_GEOMETRY_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "kernels/conv/conv.h"

namespace tensord::conv {

// One spatial axis.
struct Slide {
  int64_t length = 1;  // Of the input.
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;      // Before the input.
  int64_t outputs = 1;  // The positions of the window.

  // Where a tap of the window at `output` lies. Outside the input is padding.
  int64_t Source(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - pad;
  }

  // The taps of that window that lie in the input are [first, second).
  std::pair<int64_t, int64_t> TapsInside(int64_t output) const {
    const int64_t start = Source(output, 0);
    if (start >= 0 && Source(output, window - 1) < length) return {0, window};
    const auto taps_before = [&](int64_t position) {
      return std::min(CeilDiv(std::max<int64_t>(position - start, 0), dilation),
                      window);
    };
    return {taps_before(0), taps_before(length)};
  }

  bool Holds(int64_t source) const { return source >= 0 && source < length; }
};

// A position on each of the three axes.
using Point = std::array<int64_t, ConvSpec::kMaxAxes>;

// A convolution of fewer axes gets unit ones in front.
struct Geometry {
  // `spec` must be valid for these shapes.
  Geometry(const ConvSpec& spec, DimsView input, DimsView filter);

  int64_t taps() const { return Total(&Slide::window); }
  int64_t input_pixels() const { return Total(&Slide::length); }
  int64_t output_pixels() const { return Total(&Slide::outputs); }

  int64_t Total(int64_t Slide::* field) const {
    return axes[0].*field * axes[1].*field * axes[2].*field;
  }

  // The position of item `index` in a grid whose lengths are that `field`.
  Point Unravel(int64_t index, int64_t Slide::* field) const {
    return {index / (axes[2].*field * axes[1].*field) % axes[0].*field,
            index / axes[2].*field % axes[1].*field, index % axes[2].*field};
  }

  int64_t output_rows() const { return batch * output_pixels(); }
  int64_t depth() const { return taps() * (channels / groups); }

  int64_t batch;
  int64_t groups;
  int64_t channels;  // Of the input, in all groups.
  int64_t features;  // Of the output, likewise.
  std::array<Slide, ConvSpec::kMaxAxes> axes;
};

}  // namespace tensord::conv

#endif  // TENSORD_KERNELS_CONV_GEOMETRY_H_
