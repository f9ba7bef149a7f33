// The shape of a reduction, with everything that does not matter taken out.

#ifndef TENSORD_KERNELS_REDUCE_LAYOUT_H_
#define TENSORD_KERNELS_REDUCE_LAYOUT_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/core/shape.h"
#include "kernels/reduce/block.h"

namespace tensord::reduce {

struct ReductionAxis {
  int64_t length;
  bool reduced;

  bool operator==(const ReductionAxis&) const = default;
};

// Kept and reduced axes alternate, and at least one is reduced. That one has
// length 1 if there is nothing to combine; no other axis has.
using Layout = absl::InlinedVector<ReductionAxis, 4>;

// Bit i of `reduced` is set if axis i is.
Layout Normalize(DimsView shape, uint32_t reduced);

// How many elements make one result.
int64_t SetSize(const Layout& layout);

// Reductions of one axis each that, in this order, amount to `layout`. The
// longest axis goes first, which leaves the least for the others.
absl::InlinedVector<Extent, 2> SplitByAxis(Layout layout);

// `shape`, seen from its axis `axis`.
Extent ExtentAround(DimsView shape, int axis);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_LAYOUT_H_
