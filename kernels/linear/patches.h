// Turns a convolution's input into the left factor of a product (im2col).

#ifndef TENSORD_KERNELS_LINEAR_PATCHES_H_
#define TENSORD_KERNELS_LINEAR_PATCHES_H_

#include <cstddef>
#include <cstdint>

#include "kernels/conv/geometry.h"
#include "kernels/linear/tiling.h"

namespace tensord::linear {

// Whether each pixel is its own patch, so that the input is that factor
// already.
bool IsPointwise(const conv::Geometry& geometry);

// Patches take whole cells of 4 bytes, and what fills the last is undefined.
inline int64_t PatchBytes(const conv::Geometry& geometry, int width) {
  return RoundUp(geometry.depth() * width, 4);
}

// So many bytes after the last patch may be written too.
inline constexpr int64_t kPatchSlack = 64;

// Writes, for each of the tile's rows, its group's channels at every tap of the
// window. Elements are `width` bytes, and each byte of padding is `fill`.
void GatherPatches(const conv::Geometry& geometry, const Tile& tile,
                   const std::byte* input, int width, std::byte fill,
                   std::byte* patches);

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_PATCHES_H_
