// What an operation may tell the planner about itself. Both rules are optional,
// and are declared beside the spec:
//
//   bool CutToTile(Spec&, const Box& output, TileInputs&);
//
// changes a spec to compute only a box of its output, which is not empty, and
// narrows the inputs to what that needs. It returns false if the operation
// cannot be cut this way, or would be slow if it were. An operation without
// this rule is never run in tiles.
//
//   bool HoistOverTranspose(Spec&, DimsView perm, const TensorType& input);
//
// changes a spec that reads `input`, the result of a transpose by `perm`, to
// read that transpose's source. Transposing its result by `perm` must then give
// the same elements, but for the order in which floats are summed. It returns
// false if that is not so. An operation of several inputs has the same
// transpose before each.

#ifndef TENSORD_KERNELS_CORE_RULES_H_
#define TENSORD_KERNELS_CORE_RULES_H_

#include "absl/container/inlined_vector.h"
#include "kernels/core/box.h"
#include "kernels/core/shape.h"

namespace tensord {

struct TileInputs {
  // A box of each input, at first all of it, which the cut operation takes as a
  // dense tensor. One may be empty, and may see its input as flat.
  absl::InlinedVector<Box, 2> boxes;

  // Two tiles whose shapes agree have the same spec if these do.
  Dims variant;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_RULES_H_
