// How the inputs' shapes relate to the output's.

#ifndef TENSORD_KERNELS_ELEMENTWISE_BROADCAST_H_
#define TENSORD_KERNELS_ELEMENTWISE_BROADCAST_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/tensor_type.h"

namespace tensord::elementwise {

// The shape that `inputs` broadcast to.
absl::StatusOr<Dims> BroadcastShape(TensorTypes inputs);

// Bit i stands for axis i.
using AxisSet = uint32_t;

constexpr bool Has(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }

// A broadcast in the fewest axes, but at least one.
struct Broadcast {
  Dims shape;

  // The axes that each input has in full. It repeats along the others.
  absl::InlinedVector<AxisSet, 8> inputs;

  int rank() const { return static_cast<int>(shape.size()); }

  // The product of the lengths of those `axes` that come after `axis`.
  int64_t Stride(AxisSet axes, int axis) const;
};

// Drops unit axes, and merges neighbours that each input treats alike. The
// inputs must broadcast.
Broadcast Normalize(TensorTypes inputs);

// A tile is a run of the output: up to `rows` positions on `axis`, with all of
// the axes after it. So a short last axis does not make a short tile.
struct Tiling {
  int axis;
  int64_t rows;

  bool operator==(const Tiling&) const = default;
};

// Tiles of at most `elements`, which is a multiple of kBlock.
Tiling ChooseTiling(DimsView shape, int64_t elements);

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_BROADCAST_H_
