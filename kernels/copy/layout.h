// A strided view in its simplest form, in bytes.

#ifndef TENSORD_KERNELS_COPY_LAYOUT_H_
#define TENSORD_KERNELS_COPY_LAYOUT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace tensord::copy {

struct StridedAxis {
  int64_t length = 1;
  int64_t src_stride = 0;
  int64_t dst_stride = 0;

  bool operator==(const StridedAxis&) const = default;
};

// The destination is dense, and `axes` are in its order. None has length 1, and
// no two neighbours could be one.
struct Layout {
  std::vector<StridedAxis> axes;
  int64_t cell = 1;  // The bytes that are contiguous on both sides.

  int64_t bytes() const {
    return axes.empty() ? cell : axes[0].length * axes[0].dst_stride;
  }
};

// `shape` has no 0, and `strides` count elements of `width` bytes.
Layout Simplify(absl::Span<const int64_t> shape,
                absl::Span<const int64_t> strides, int64_t width);

// The offset of every position on `axes`, in row-major order, by the chosen
// stride.
std::vector<int64_t> Offsets(absl::Span<const StridedAxis> axes,
                             int64_t StridedAxis::* stride);

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_LAYOUT_H_
