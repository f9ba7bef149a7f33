#include "kernels/copy/grid.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>
#include <vector>

#include "kernels/copy/rows.h"
#include "kernels/copy/tiles.h"

namespace tensord::copy {
namespace {

// The rows or the columns of a block: some whole axes, inside a piece of one
// more.
class Side {
 public:
  // It wants about `target` cells.
  explicit Side(int64_t target) : target_(target) {}

  int64_t cells() const { return inner_cells_ * outermost().length; }
  int64_t inner_cells() const { return inner_cells_; }
  bool full() const { return cells() >= target_; }

  // Moves `axis` out of `axes`, to be the outermost here.
  void Take(std::vector<Axis>& axes, std::vector<Axis>::iterator axis) {
    inner_cells_ = cells();
    axes_.insert(axes_.begin(), *axis);
    axes.erase(axis);
  }

  Split split() const { return {outermost(), CeilDiv(target_, inner_cells_)}; }

  // Of each cell in the longest piece.
  std::vector<int64_t> offsets(int64_t Axis::* stride) const {
    std::vector<Axis> axes = axes_;
    if (!axes.empty()) axes[0].length = split().longest();
    return Offsets(axes, stride);
  }

  // How many tiles of `side` cells cover all the pieces.
  int64_t Tiles(int64_t side) const {
    const Split pieces = split();
    return (pieces.pieces() - 1) * CeilDiv(pieces.step * inner_cells_, side) +
           CeilDiv(pieces.longest() * inner_cells_, side);
  }

 private:
  Axis outermost() const { return axes_.empty() ? Axis{} : axes_[0]; }

  int64_t target_;
  std::vector<Axis> axes_;
  int64_t inner_cells_ = 1;
};

// Gives `side` the axis that continues it by `stride`, if it wants one and
// there is one.
bool Extend(Side& side, int64_t Axis::* stride, int64_t cell,
            std::vector<Axis>& axes) {
  const auto next = std::ranges::find(axes, side.cells() * cell, stride);
  if (side.full() || next == axes.end()) return false;
  side.Take(axes, next);
  return true;
}

// Extends the shorter side first, since they may want the same axis.
void ExtendBoth(Side& rows, Side& columns, int64_t cell,
                std::vector<Axis>& axes) {
  const auto extend_rows = [&] {
    return Extend(rows, &Axis::src_stride, cell, axes);
  };
  while ((rows.cells() < columns.cells() && extend_rows()) ||
         Extend(columns, &Axis::dst_stride, cell, axes) || extend_rows()) {
  }
}

}  // namespace

std::optional<StridedCopy> PlanTiles(const Layout& layout) {
  const int64_t cell = layout.cell;
  const std::vector<TileRoutine> routines = SelectTileRoutines(cell);
  if (routines.empty()) return std::nullopt;
  const int64_t width = std::bit_ceil<uint64_t>(cell);
  std::vector<Axis> outer = layout.axes;
  Side rows(256 / width);
  Side columns(512 / width);
  ExtendBoth(rows, columns, cell, outer);

  const TileRoutine* best = nullptr;
  double best_cycles = 0;
  for (const TileRoutine& routine : routines) {
    if (std::min(rows.cells(), columns.cells()) < routine.side) continue;
    const double cycles =
        routine.cycles * rows.Tiles(routine.side) * columns.Tiles(routine.side);
    if (best == nullptr || cycles < best_cycles) {
      best = &routine;
      best_cycles = cycles;
    }
  }
  if (best == nullptr) return std::nullopt;

  std::vector<int64_t> column_src = columns.offsets(&Axis::src_stride);
  std::vector<int64_t> row_dst = rows.offsets(&Axis::dst_stride);
  const int64_t entries = column_src.size() + row_dst.size();
  const int64_t planes = layout.bytes() / cell / rows.cells() / columns.cells();
  return StridedCopy{
      .method = "tiles",
      .blocks = Blocks(outer, rows.split(), columns.split(), layout.bytes()),
      .body =
          [run = best->run, cell,
           prefetch = layout.bytes() >= 4 << 20 && best->side * width >= 32,
           column_src = std::move(column_src), row_dst = std::move(row_dst),
           per_row = rows.inner_cells(), per_column = columns.inner_cells()](
              const std::byte* src, std::byte* dst, int64_t m, int64_t n) {
            run({src, column_src.data(), dst, row_dst.data(), m * per_row,
                 n * per_column, cell, prefetch});
          },
      .cycles = planes * best_cycles,
      .table_bytes = entries * int64_t{sizeof(int64_t)}};
}

StridedCopy PlanCells(const Layout& layout) {
  const int64_t cell = layout.cell;
  std::vector<Axis> outer = layout.axes;
  Side columns(64);
  while (Extend(columns, &Axis::dst_stride, cell, outer)) {
  }
  Side rows(std::max<int64_t>(512 / cell, 8));
  while (!rows.full() && !outer.empty()) {
    rows.Take(outer, std::ranges::min_element(outer, {}, [](const Axis& axis) {
                return std::abs(axis.src_stride);
              }));
  }

  std::vector<int64_t> column_src = columns.offsets(&Axis::src_stride);
  std::vector<int64_t> row_src = rows.offsets(&Axis::src_stride);
  std::vector<int64_t> row_dst = rows.offsets(&Axis::dst_stride);
  const int64_t entries = column_src.size() + 2 * row_dst.size();
  const double per_cell =
      (std::has_single_bit<uint64_t>(cell) ? 1.5 : 2.5) + cell / 32.0;
  const int64_t cells = layout.bytes() / cell;
  return {
      .method = "cells",
      .blocks = Blocks(outer, rows.split(), columns.split(), layout.bytes()),
      .body =
          [gather = SelectRowRoutines().gather, cell,
           column_src = std::move(column_src), row_src = std::move(row_src),
           row_dst = std::move(row_dst), per_row = rows.inner_cells(),
           per_column = columns.inner_cells()](
              const std::byte* src, std::byte* dst, int64_t m, int64_t n) {
            for (int64_t i = 0; i < m * per_row; ++i) {
              gather({src + row_src[i], 0, dst + row_dst[i], 0, 1},
                     absl::MakeSpan(column_src).first(n * per_column), cell);
            }
          },
      .cycles = cells * per_cell,
      .table_bytes = entries * int64_t{sizeof(int64_t)}};
}

}  // namespace tensord::copy
