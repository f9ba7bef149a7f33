// Vector loops that transpose a block of cells, one tile at a time.

#ifndef TENSORD_KERNELS_COPY_TILES_H_
#define TENSORD_KERNELS_COPY_TILES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace tensord::copy {

// Memory to fetch while a block is moved. A tile's lines are more streams than
// hardware prefetchers follow, but they do follow these, which are in order.
struct Lookahead {
  static constexpr int64_t kBytes = 128;  // At each offset.

  const std::byte* base = nullptr;
  absl::Span<const int64_t> offsets;
};

// The cell in row i and column j moves from src + column_src[j] + i * cell to
// dst + row_dst[i] + j * cell. Tables in place of strides let several short
// axes make up one side.
struct TileBlock {
  const std::byte* src;
  const int64_t* column_src;
  std::byte* dst;
  const int64_t* row_dst;
  int64_t rows;
  int64_t columns;
  int64_t cell;
  Lookahead next_src;
  Lookahead next_dst;
};

struct TileRoutine {
  // A block has at least this many. Tiles overlap where they do not divide it.
  int64_t rows;
  int64_t columns;
  double cycles;  // For one tile.
  void (*run)(const TileBlock& block);
};

// All that this machine has for cells of `cell` bytes, which may be none.
std::vector<TileRoutine> SelectTileRoutines(int64_t cell);

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_TILES_H_
