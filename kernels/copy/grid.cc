#include "kernels/copy/grid.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/copy/rows.h"
#include "kernels/copy/tiles.h"

namespace tensord::copy {
namespace {

// Fetching ahead costs a copy that is in the cache a few percent on each side,
// and saves one that is not a third or more. From these sizes on, it pays.
constexpr int64_t kFetchSourceFrom = 1 << 20;
constexpr int64_t kFetchDestinationFrom = 4 << 20;

// The rows or the columns of a block: some whole axes, inside a piece of one
// more.
class Side {
 public:
  // It wants about `target` cells, in multiples of `unit`.
  explicit Side(int64_t target, int64_t unit = 1)
      : target_(target), unit_(unit) {}

  int64_t cells() const { return inner_cells_ * outermost().length; }
  int64_t inner_cells() const { return inner_cells_; }
  bool full() const { return cells() >= target_; }

  // Moves `axis` out of `axes`, to be the outermost here.
  void Take(std::vector<StridedAxis>& axes,
            std::vector<StridedAxis>::iterator axis) {
    inner_cells_ = cells();
    axes_.insert(axes_.begin(), *axis);
    axes.erase(axis);
  }

  // The cells in each piece but the last.
  int64_t piece_cells() const { return split().step * inner_cells_; }

  // Pieces are of about one size, and if possible whole tiles.
  Split split() const {
    const int64_t length = outermost().length;
    const int64_t pieces = std::clamp<int64_t>(cells() / target_, 1, length);
    const int64_t step = length / pieces;
    const int64_t unit = unit_ / std::gcd(unit_, inner_cells_);
    return {outermost(), pieces > 1 && step > unit ? step / unit * unit : step};
  }

  // Of each cell in the longest piece.
  std::vector<int64_t> offsets(int64_t StridedAxis::* stride) const {
    std::vector<StridedAxis> axes = axes_;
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
  StridedAxis outermost() const {
    return axes_.empty() ? StridedAxis{} : axes_[0];
  }

  int64_t target_;
  int64_t unit_;
  std::vector<StridedAxis> axes_;
  int64_t inner_cells_ = 1;
};

// Gives `side` the axis that continues it by `stride`, if it wants one and
// there is one.
bool Extend(Side& side, int64_t StridedAxis::* stride, int64_t cell,
            std::vector<StridedAxis>& axes) {
  const auto next = std::ranges::find(axes, side.cells() * cell, stride);
  if (side.full() || next == axes.end()) return false;
  side.Take(axes, next);
  return true;
}

// Extends the shorter side first, since they may want the same axis.
void ExtendBoth(Side& rows, Side& columns, int64_t cell,
                std::vector<StridedAxis>& axes) {
  const auto extend_rows = [&] {
    return Extend(rows, &StridedAxis::src_stride, cell, axes);
  };
  while ((rows.cells() < columns.cells() && extend_rows()) ||
         Extend(columns, &StridedAxis::dst_stride, cell, axes) ||
         extend_rows()) {
  }
}

// Where a block's lines are, in the source or in the destination.
struct Lines {
  // Covers `bytes` of the first `count` lines, in the order of memory.
  void PlanLookahead(int64_t count, int64_t bytes) {
    std::vector<int64_t> sorted(starts.begin(), starts.begin() + count);
    std::ranges::sort(sorted);
    int64_t at = sorted[0];
    for (const int64_t start : sorted) {
      for (at = std::max(at, start); at < start + bytes;
           at += Lookahead::kBytes) {
        lookahead.push_back(at);
      }
    }
  }

  int64_t table_bytes() const {
    return (starts.size() + lookahead.size()) * sizeof(int64_t);
  }

  std::vector<int64_t> starts;
  std::vector<int64_t> lookahead;
};

}  // namespace

std::optional<StridedCopy> PlanTiles(const Layout& layout) {
  const int64_t cell = layout.cell;
  const std::vector<TileRoutine> routines = SelectTileRoutines(cell);
  if (routines.empty()) return std::nullopt;

  // Memory wants long runs, and the L1 cache few source lines at a time.
  const int64_t width = std::bit_ceil<uint64_t>(cell);
  std::vector<StridedAxis> outer = layout.axes;
  Side rows(std::max<int64_t>(512 / width, 128), 64 / width);
  Side columns(std::max<int64_t>(256 / width, 64), 64 / width);
  ExtendBoth(rows, columns, cell, outer);

  const TileRoutine* best = nullptr;
  double best_cycles = 0;
  for (const TileRoutine& routine : routines) {
    if (rows.piece_cells() < routine.rows ||
        columns.piece_cells() < routine.columns) {
      continue;
    }
    const double cycles = routine.cycles * rows.Tiles(routine.rows) *
                          columns.Tiles(routine.columns);
    if (best == nullptr || cycles < best_cycles) {
      best = &routine;
      best_cycles = cycles;
    }
  }
  if (best == nullptr) return std::nullopt;

  Lines src = {columns.offsets(&StridedAxis::src_stride)};
  Lines dst = {rows.offsets(&StridedAxis::dst_stride)};
  if (layout.bytes() >= kFetchSourceFrom) {
    src.PlanLookahead(columns.piece_cells(), rows.piece_cells() * cell);
  }
  if (layout.bytes() >= kFetchDestinationFrom) {
    dst.PlanLookahead(rows.piece_cells(), columns.piece_cells() * cell);
  }
  const int64_t table_bytes = src.table_bytes() + dst.table_bytes();
  const int64_t planes = layout.bytes() / cell / rows.cells() / columns.cells();
  return StridedCopy{
      .method = "tiles",
      .blocks = Blocks(outer, rows.split(), columns.split(), layout.bytes()),
      .body =
          [run = best->run, cell, src = std::move(src), dst = std::move(dst),
           per_row = rows.inner_cells(),
           per_column = columns.inner_cells()](const Block& block) {
            run({block.src,
                 src.starts.data(),
                 block.dst,
                 dst.starts.data(),
                 block.rows * per_row,
                 block.columns * per_column,
                 cell,
                 {block.next_src, src.lookahead},
                 {block.next_dst, dst.lookahead}});
          },
      .cycles = planes * best_cycles,
      .table_bytes = table_bytes};
}

StridedCopy PlanCells(const Layout& layout) {
  const int64_t cell = layout.cell;
  std::vector<StridedAxis> outer = layout.axes;
  Side columns(64);
  while (Extend(columns, &StridedAxis::dst_stride, cell, outer)) {
  }
  Side rows(std::max<int64_t>(512 / cell, 8));
  while (!rows.full() && !outer.empty()) {
    rows.Take(outer,
              std::ranges::min_element(outer, {}, [](const StridedAxis& axis) {
                return std::abs(axis.src_stride);
              }));
  }

  std::vector<int64_t> column_src = columns.offsets(&StridedAxis::src_stride);
  std::vector<int64_t> row_src = rows.offsets(&StridedAxis::src_stride);
  std::vector<int64_t> row_dst = rows.offsets(&StridedAxis::dst_stride);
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
           per_column = columns.inner_cells()](const Block& block) {
            const auto offsets =
                absl::MakeSpan(column_src).first(block.columns * per_column);
            for (int64_t i = 0; i < block.rows * per_row; ++i) {
              gather({block.src + row_src[i], 0, block.dst + row_dst[i], 0, 1},
                     offsets, cell);
            }
          },
      .cycles = cells * per_cell,
      .table_bytes = entries * int64_t{sizeof(int64_t)}};
}

}  // namespace tensord::copy
