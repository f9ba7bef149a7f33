// Filters columns with shuffles, which are several times cheaper than gathers.
//
// A window is one vector loaded from a row. Shuffling it gives the first taps
// of as many consecutive outputs as have them in it, whatever the scale or the
// number of channels. Their next taps are the same shuffle, one pixel later.

#ifndef TENSORD_KERNELS_RESIZE_WINDOWS_H_
#define TENSORD_KERNELS_RESIZE_WINDOWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/resize/layout.h"

namespace tensord::resize {

// Offsets and lengths count lanes.
struct Windows {
  struct Window {
    int32_t in;
    int32_t out;
  };

  std::vector<Window> windows;
  std::vector<uint8_t> shuffles;  // A vector for each window.

  // For blending: a vector for each tap of each window, 0 where there is none.
  std::vector<float> weights;
  int64_t taps;
  int64_t pixel;

  // Only these of an input row's lanes matter. `in` counts from the first.
  int64_t in_begin;
  int64_t in_length;
  int64_t out_length;

  int64_t bytes() const {
    return windows.size() * sizeof(Window) + shuffles.size() +
           weights.size() * sizeof(float);
  }
};

// Both take a layout that has columns, and vectors of `lanes`. They give
// nothing if the table would be too large.

// Without weights. An element takes `element_lanes`.
std::optional<Windows> MakePickWindows(const Layout& layout, int lanes,
                                       int element_lanes);

std::optional<Windows> MakeBlendWindows(const Layout& layout, int lanes);

// At least the memory that either takes, on any target.
int64_t MaxWindowBytes(const AxisRoles& roles);

}  // namespace tensord::resize

#endif  // TENSORD_KERNELS_RESIZE_WINDOWS_H_
