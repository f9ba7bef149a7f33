#include "kernels/linear/tiling.h"

namespace tensord::linear {
namespace {

// Shares of a second-level cache.
constexpr int64_t kCachedWeights = 256 << 10;
constexpr int64_t kTileBytes = 128 << 10;

// Over so many rows, weights from main memory cost a few percent.
constexpr int64_t kStreamedRows = 288;

// A task's multiply-adds, times the 4 bytes of a float: a fifth of a
// millisecond, so that threads end together.
constexpr int64_t kTaskSize = 32 << 20;

// Bounds a thread's scratch memory, and the time that a task takes to stop.
constexpr int64_t kMaxBandBytes = 8 << 20;

// The length of nearly equal pieces of about `most`, in whole `unit`s.
int64_t PieceLength(int64_t length, int64_t most, int64_t unit) {
  return std::min(length,
                  RoundUp(CeilDiv(length, CeilDiv(length, most)), unit));
}

}  // namespace

Tiling TileProduct(int64_t rows, int64_t groups, int64_t columns,
                   int64_t depth_bytes, int64_t panel) {
  // Weights that stay in the cache are best met by few rows at a time, which
  // then stay there too.
  const int64_t wanted =
      depth_bytes * columns <= kCachedWeights
          ? std::max<int64_t>(kTileBytes / (depth_bytes + 4 * columns), 48)
          : kStreamedRows;
  const int64_t most_rows =
      std::clamp<int64_t>(kMaxBandBytes / depth_bytes, 1, wanted);
  // Whole blocks for the micro-kernels and the epilogue, where there is room.
  const int64_t tile_rows =
      PieceLength(rows, most_rows, most_rows < 24 ? 1 : 24);
  const int64_t most_columns = std::max<int64_t>(
      std::min(kTileBytes / 4, kTaskSize / depth_bytes) / tile_rows, 64);
  return {rows, groups, columns, tile_rows,
          PieceLength(columns, most_columns, panel)};
}

}  // namespace tensord::linear
