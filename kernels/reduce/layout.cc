#include "kernels/reduce/layout.h"

#include <algorithm>

namespace tensord::reduce {

Layout Normalize(DimsView shape, uint32_t reduced) {
  Layout layout;
  for (size_t i = 0; i < shape.size(); ++i) {
    const ReductionAxis axis{shape[i], (reduced >> i & 1) != 0};
    if (axis.length == 1) continue;
    if (!layout.empty() && layout.back().reduced == axis.reduced) {
      layout.back().length *= axis.length;
    } else {
      layout.push_back(axis);
    }
  }
  if (std::ranges::none_of(layout, &ReductionAxis::reduced)) {
    layout.insert(layout.begin(), {1, true});
  }
  return layout;
}

int64_t SetSize(const Layout& layout) {
  int64_t size = 1;
  for (const ReductionAxis& axis : layout)
    size *= axis.reduced ? axis.length : 1;
  return size;
}

absl::InlinedVector<Extent, 2> SplitByAxis(Layout layout) {
  absl::InlinedVector<Extent, 2> extents;
  while (std::ranges::any_of(layout, &ReductionAxis::reduced)) {
    const auto longest = std::ranges::max_element(
        layout, {},
        [](ReductionAxis axis) { return axis.reduced ? axis.length : -1; });
    Dims shape;
    for (const ReductionAxis& axis : layout) shape.push_back(axis.length);
    extents.push_back(ExtentAround(shape, longest - layout.begin()));
    layout.erase(longest);
  }
  return extents;
}

Extent ExtentAround(DimsView shape, int axis) {
  return {Product(shape.first(axis)), shape[axis],
          Product(shape.subspan(axis + 1))};
}

}  // namespace tensord::reduce
