// The operators that shape, move or generate elements, which ONNX and TFLite
// have in common. Each becomes an alias or a copy.

#ifndef TENSORD_SERVER_FORMATS_COMMON_MOVEMENT_H_
#define TENSORD_SERVER_FORMATS_COMMON_MOVEMENT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/pad/pad.h"
#include "server/formats/common/emitter.h"

namespace tensord::formats {

// One length of `shape` may be -1, for whatever is left.
Expr ReshapeInferring(const Emitter& emit, const Expr& x, Dims shape);

// Removes axes of length 1: those named, or all.
Expr Squeeze(const Emitter& emit, const Expr& x, DimsView axes);
Expr SqueezeAll(const Emitter& emit, const Expr& x);

// Inserts axes of length 1, at these positions of the result.
Expr Unsqueeze(const Emitter& emit, const Expr& x, DimsView axes);

// Broadcasts `x` and `shape` against each other.
Expr Expand(const Emitter& emit, const Expr& x, DimsView shape);

Expr Tile(const Emitter& emit, const Expr& x, DimsView repeats);

// Pads with the one element of `value`, even if that is computed from the data.
Expr PadWith(const Emitter& emit, const Expr& x, PadSpec spec,
             const Expr& value);

// Python's begin:end:step, with bounds that count from the end if negative and
// are clamped.
struct AxisSlice {
  int64_t axis = 0;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t step = 1;
};
Expr Slice(const Emitter& emit, const Expr& x,
           absl::Span<const AxisSlice> slices);

// Cuts `axis` into pieces whose `lengths` add up to its own.
absl::StatusOr<Values> Split(const Emitter& emit, const Expr& x, int64_t axis,
                             DimsView lengths);

// Each index is a position on `axis`.
Expr Gather(const Emitter& emit, const Expr& x, const Expr& indices,
            int64_t axis, int64_t batch_dims = 0);

// How an image's channels make up its square blocks of pixels.
struct Blocks {
  int64_t size = 1;
  bool channels_last = false;
  bool pixel_major = true;  // A pixel's channels are adjacent: ONNX's DCR.
};
Expr DepthToSpace(const Emitter& emit, const Expr& x, const Blocks& blocks);
Expr SpaceToDepth(const Emitter& emit, const Expr& x, const Blocks& blocks);

// The INT64 numbers from 0 up to but without `count`.
Expr Iota(const Emitter& emit, int64_t count);

// start, start + delta, ... up to but without `limit`.
Expr Range(const Emitter& emit, const Expr& start, const Expr& limit,
           const Expr& delta);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_MOVEMENT_H_
