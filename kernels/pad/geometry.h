// A pad in its simplest form, in bytes.

#ifndef TENSORD_KERNELS_PAD_GEOMETRY_H_
#define TENSORD_KERNELS_PAD_GEOMETRY_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/pad/problem.h"

namespace tensord::pad {

// Consecutive output positions whose sources are evenly spaced.
struct Segment {
  static constexpr int64_t kFill = -1;

  int64_t source;  // Of the first position, or kFill.
  int64_t step;    // 1, 0 or -1.
  int64_t length;
};

struct PaddedAxis {
  PadMode mode = PadMode::kConstant;
  int64_t input = 1;
  int64_t output = 1;
  int64_t begin = 0;  // The output position of the input's first.
  int64_t src_stride = 0;
  int64_t dst_stride = 0;

  bool padded() const { return begin != 0 || output != input; }
  int64_t bytes() const { return output * dst_stride; }

  // The body is the part of the output that is no border. It may be empty.
  int64_t body_begin() const { return std::clamp<int64_t>(begin, 0, output); }
  int64_t body_end() const {
    return std::clamp<int64_t>(begin + input, 0, output);
  }
  int64_t body() const { return body_end() - body_begin(); }

  // The number of positions after which the output repeats, or 0.
  int64_t period() const;

  // The segment that starts at `position`, cut short at `limit`. It lies wholly
  // inside or outside the body.
  Segment SegmentAt(int64_t position, int64_t limit) const;
};

struct Geometry {
  // The outermost first. There is at least one, and the last is contiguous on
  // both sides: its stride is a cell, of one element or a few.
  std::vector<PaddedAxis> axes;
  int64_t src_offset = 0;
  int width;
  std::array<std::byte, 8> fill;

  int64_t cell() const { return axes.back().dst_stride; }
  int64_t bytes() const { return axes.front().bytes(); }
};

// Turns crops into an offset, drops unit axes and merges the others where it
// can. The output must have elements.
Geometry Simplify(const Problem& problem);

}  // namespace tensord::pad

#endif  // TENSORD_KERNELS_PAD_GEOMETRY_H_
