// Cuts a layer's matrix of sums into the tiles that are its tasks.

#ifndef TENSORD_KERNELS_LINEAR_TILING_H_
#define TENSORD_KERNELS_LINEAR_TILING_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "kernels/core/shape.h"

namespace tensord::linear {

struct Tile {
  int64_t row;
  int64_t rows;
  int64_t group;
  int64_t column;  // Within the group.
  int64_t columns;
};

// A band is the tiles that have the same rows and group, and so read the same
// activations. Its tiles are numbered consecutively.
struct Tiling {
  int64_t rows;
  int64_t groups;
  int64_t columns;  // In each group.
  int64_t tile_rows;
  int64_t tile_columns;

  // No tile crosses a multiple of so many rows.
  int64_t period = rows;

  int64_t band_tiles() const { return CeilDiv(columns, tile_columns); }
  int64_t tiles() const {
    return CeilDiv(rows, period) * CeilDiv(period, tile_rows) * groups *
           band_tiles();
  }

  Tile operator[](int64_t index) const {
    const int64_t band = index / band_tiles(),
                  each = CeilDiv(period, tile_rows);
    const int64_t start = band / groups / each * period;
    const int64_t row = start + band / groups % each * tile_rows;
    const int64_t column = index % band_tiles() * tile_columns;
    return {row, std::min({tile_rows, start + period - row, rows - row}),
            band % groups, column, std::min(tile_columns, columns - column)};
  }
};

// For a product whose rows and weights both take `depth_bytes` for each sum.
// Tiles start on whole panels of `panel` columns.
Tiling TileProduct(int64_t rows, int64_t groups, int64_t columns,
                   int64_t depth_bytes, int64_t panel);

// Something for each shape of tile, where the period is all the rows. Only the
// last in each direction may be short, so there are at most four.
template <typename T>
class ByTileShape {
 public:
  // `make(rows, columns)` gives a smart pointer.
  template <typename Make>
  ByTileShape(const Tiling& tiling, Make make)
      : rows_(tiling.tile_rows), columns_(tiling.tile_columns) {
    for (const int64_t rows : {rows_, tiling.rows % rows_}) {
      for (const int64_t columns : {columns_, tiling.columns % columns_}) {
        if (rows > 0 && columns > 0) {
          items_[Index(rows, columns)] = make(rows, columns);
        }
      }
    }
  }

  const T& whole() const { return *items_[0]; }
  const T& operator[](const Tile& tile) const {
    return *items_[Index(tile.rows, tile.columns)];
  }

  int64_t Max(int64_t (T::*size)() const) const {
    int64_t most = 0;
    for (const auto& item : items_) {
      if (item) most = std::max(most, (*item.*size)());
    }
    return most;
  }

  int64_t count() const {
    return 4 - std::count(items_.begin(), items_.end(), nullptr);
  }

 private:
  int Index(int64_t rows, int64_t columns) const {
    return 2 * (rows < rows_) + (columns < columns_);
  }

  int64_t rows_;
  int64_t columns_;
  std::array<std::unique_ptr<const T>, 4> items_;
};

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_TILING_H_
