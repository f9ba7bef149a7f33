// Vector loops that copy many runs of bytes of one size. They touch nothing
// outside the runs.

#ifndef TENSORD_KERNELS_COPY_ROWS_H_
#define TENSORD_KERNELS_COPY_ROWS_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"

namespace tensord::copy {

// Rows that are written in several passes go in batches of this size, which
// stay in the L1 cache with their sources.
inline constexpr int64_t kCachedBytes = 8 << 10;

// Row i is read at src + i * src_stride and written at dst + i * dst_stride.
struct Rows {
  const std::byte* src;
  int64_t src_stride;
  std::byte* dst;
  int64_t dst_stride;
  int64_t count;

  // The rows from `first` on, each starting so many bytes later.
  Rows From(int64_t first, int64_t src_offset, int64_t dst_offset) const {
    return {src + (first * src_stride + src_offset), src_stride,
            dst + (first * dst_stride + dst_offset), dst_stride, count - first};
  }
};

// A run with a border on each side. Sizes are in bytes.
struct Frame {
  static constexpr int64_t kShortestBody = 16;

  int64_t before;
  int64_t body;
  int64_t after;
  int64_t cell;  // 1, 2, 4 or 8, and divides the other sizes.
  // The cell that the borders repeat. If null, the nearer end of the body.
  const std::byte* fill;
};

// Sizes are above 0.
struct RowRoutines {
  void (*copy)(const Rows& rows, int64_t bytes);

  // Fills `bytes` of each row with its source's first `cell` bytes, over and
  // over. `bytes` is a multiple of `cell`.
  void (*repeat)(const Rows& rows, int64_t cell, int64_t bytes);

  // Copies each row's source into the body, and writes the borders.
  void (*frame)(const Rows& rows, const Frame& frame);
  // Copies `bytes` of each row cell by cell, going backward in the source from
  // the cell that it starts at.
  void (*reverse)(const Rows& rows, int64_t cell, int64_t bytes);
  // Packs into each row the cells that lie at `offsets` in its source.
  void (*gather)(const Rows& rows, absl::Span<const int64_t> offsets,
                 int64_t cell);
};

// The best that this machine runs.
RowRoutines SelectRowRoutines();

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_ROWS_H_
