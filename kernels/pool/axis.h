// Where the windows of a pool lie along one axis.

#ifndef TENSORD_KERNELS_POOL_AXIS_H_
#define TENSORD_KERNELS_POOL_AXIS_H_

#include <algorithm>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/shape.h"
#include "kernels/pool/pool.h"

namespace tensord::pool {

// The most cells that a window may span, so that no position overflows.
inline constexpr int64_t kMaxReach = int64_t{1} << 60;

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool Contains(int64_t index) const { return begin <= index && index < end; }
  bool operator==(const Range&) const = default;
};

// The input cells in one window: `count` of them, a dilation apart.
struct Taps {
  int64_t first;
  int64_t count;
};

// Every window holds at least one input cell.
struct WindowAxis {
  int64_t length = 1;
  int64_t outputs = 1;
  int64_t window = 1;  // If adaptive, the longest.
  int64_t stride = 1;  // If adaptive, rounded up.
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  bool count_padding = false;

  // If so, `pace.windows` of them would cover `pace.cells`, and the first
  // starts `pace.phase / pace.windows` of a cell in.
  bool adaptive = false;
  struct Pace {
    int64_t cells = 0;
    int64_t windows = 0;
    int64_t phase = 0;

    bool operator==(const Pace&) const = default;
  } pace;

  // One window over all of `length`.
  static WindowAxis Whole(int64_t length) {
    return {.length = length, .window = length, .stride = length};
  }

  // One window for each cell.
  static WindowAxis Identity(int64_t length) {
    return {.length = length, .outputs = length};
  }

  bool IsWhole() const {
    return outputs == 1 && window == length && dilation == 1 && pad_begin == 0;
  }
  bool IsIdentity() const {
    return window == 1 && stride == 1 && outputs == length;
  }

  int64_t reach() const { return (window - 1) * dilation + 1; }

  // The most input cells that a window holds.
  int64_t max_taps() const {
    return std::min(window, CeilDiv(length, dilation));
  }

  // Where a window starts, perhaps in the padding. Not for adaptive axes.
  int64_t Start(int64_t output) const { return output * stride - pad_begin; }

  Taps TapsOf(int64_t output) const;

  // The cells from the start of the first window to the end of the last.
  Range InputsOf(Range range) const;

  // The windows of `range` as an axis of their own, over InputsOf(range).
  WindowAxis Slice(Range range) const;

  // What an average over this window divides by.
  int64_t Divisor(int64_t output) const;

  // The outputs whose windows lie evenly spaced and wholly inside the input.
  Range Interior() const;

  // The others, each of which takes an entry in a table.
  int64_t irregular_windows() const { return outputs - Interior().size(); }

  // Outputs whose Divisor() is `window`, the interior among them.
  Range Steady() const;

  bool operator==(const WindowAxis&) const = default;
};

using WindowAxes = absl::InlinedVector<WindowAxis, 3>;

// Checks the fields of `spec` that place windows, for spatial axes of the given
// lengths. Takes time in proportion to the logarithm of the numbers involved.
absl::StatusOr<WindowAxes> ResolveAxes(const PoolSpec& spec, DimsView lengths);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_AXIS_H_
