#include "kernels/copy/layout.h"

#include <algorithm>
#include <utility>

namespace tensord::copy {

Layout Simplify(absl::Span<const int64_t> shape,
                absl::Span<const int64_t> strides, int64_t width) {
  Layout layout{.cell = width};
  std::vector<StridedAxis>& axes = layout.axes;
  int64_t bytes = width;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    const int64_t stride = strides[i] * width;
    if (axes.empty() && stride == layout.cell) {
      layout.cell *= shape[i];
    } else if (!axes.empty() &&
               stride == axes.back().src_stride * axes.back().length) {
      axes.back().length *= shape[i];
    } else {
      axes.push_back({shape[i], stride, bytes});
    }
    bytes *= shape[i];
  }
  std::reverse(axes.begin(), axes.end());
  return layout;
}

std::vector<int64_t> Offsets(absl::Span<const StridedAxis> axes,
                             int64_t StridedAxis::* stride) {
  std::vector<int64_t> offsets = {0};
  for (const StridedAxis& axis : axes) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * axis.length);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < axis.length; ++i) {
        finer.push_back(offset + i * axis.*stride);
      }
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace tensord::copy
