// The three transforms of Winograd's F(4 x 4, 3 x 3). They evaluate at 0,
// infinity, and plus and minus sqrt(1/2) and sqrt(2), which are nearer to 1
// than the usual points and so lose less to rounding.

#ifndef TENSORD_KERNELS_LINEAR_WINOGRAD_LOOPS_H_
#define TENSORD_KERNELS_LINEAR_WINOGRAD_LOOPS_H_

#include <cstdint>

#include "kernels/matmul/sink.h"

namespace tensord::linear {

// A matrix of floats for each of some positions.
struct Planes {
  float* data;
  int64_t step;  // From one position to the next.
};

// Takes the 36 pixels of a block, and writes their channels for each position.
// There must be room for whole vectors.
void TransformInput(const float* const* pixels, int64_t channels, Planes out);

// `filter` is [3, 3, channels] rows that are `stride` apart. Takes `columns` of
// each, a multiple of 16, and writes [channels, columns] for the six positions
// of one `line`.
void TransformFilter(const float* filter, int64_t channels, int64_t stride,
                     int64_t columns, int line, Planes out);

// The part of a block's 4 x 4 pixels that lies in the image.
struct OutputBlock {
  int64_t height;
  int64_t width;
  int64_t line;  // The pixels in one of the image's.
  int64_t columns;
};

// Takes the products at the 36 positions. `sink` starts at the block's corner.
void TransformProducts(Planes products, const OutputBlock& block,
                       const matmul::Sink& sink);

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_WINOGRAD_LOOPS_H_
