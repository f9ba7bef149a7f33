#include "kernels/copy/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/copy/channels.h"
#include "kernels/copy/grid.h"
#include "kernels/copy/rows.h"
#include "kernels/copy/shuffle.h"

namespace tensord::copy {
namespace {

// Blocks that are walked in order need only be large enough to hide the cost of
// starting one, and small enough to share between threads.
constexpr int64_t kBlockBytes = 32 << 10;
constexpr double kCyclesPerBlock = 20;

// From this size on, a cell uses its cache lines well in any order.
constexpr int64_t kLongCell = 256;

// From this size on, moving cells one by one beats shuffling them.
constexpr int64_t kWideCell = 32;

// From this size on, filling a run beats shuffling it.
constexpr int64_t kLongRepeat = 64;

// The limits of what a shuffle treats as one item.
constexpr int64_t kMaxItemBytes = 1 << 10;
constexpr int64_t kMaxItemRuns = 16;

// Removes the last of `axes`, if there is one, and splits it into blocks.
Split TakeLast(std::vector<StridedAxis>& axes) {
  if (axes.empty()) return {};
  const StridedAxis last = axes.back();
  axes.pop_back();
  return {last, CeilDiv(kBlockBytes, last.dst_stride)};
}

Rows RowsOf(const Block& block, const StridedAxis& row) {
  return {block.src, row.src_stride, block.dst, row.dst_stride, block.rows};
}

// Copies cell after cell, in the destination's order.
StridedCopy PlanRuns(const Layout& layout) {
  std::vector<StridedAxis> outer = layout.axes;
  const Split rows = TakeLast(outer);
  const Split columns = {{layout.cell, 1, 1}, kTaskBytes / 2};
  return {.method = "runs",
          .blocks = Blocks(outer, rows, columns, layout.bytes()),
          .body = [copy = SelectRowRoutines().copy,
                   row = rows.axis](const Block& block) {
            copy(RowsOf(block, row), block.columns);
          }};
}

// For a last axis that repeats its cell.
StridedCopy PlanRepeat(const Layout& layout) {
  std::vector<StridedAxis> outer = layout.axes;
  const Split columns = TakeLast(outer);
  const Split rows = TakeLast(outer);
  const int64_t runs = layout.bytes() / layout.cell / columns.axis.length;
  return {.method = "repeat",
          .blocks = Blocks(outer, rows, columns, layout.bytes()),
          .body =
              [repeat = SelectRowRoutines().repeat, row = rows.axis,
               cell = layout.cell](const Block& block) {
                repeat(RowsOf(block, row), cell, block.columns * cell);
              },
          .cycles = 4.0 * runs};
}

// One position on `along`: a run of the `inner` axes for each position on the
// `beside` axes.
Recipe ItemRecipe(absl::Span<const StridedAxis> beside,
                  const StridedAxis& along, absl::Span<const StridedAxis> inner,
                  int64_t cell) {
  Recipe recipe{.sources = {{along.src_stride, cell}},
                .dst_step = along.dst_stride};
  const std::vector<int64_t> run_src =
      Offsets(beside, &StridedAxis::src_stride);
  const std::vector<int64_t> run_dst =
      Offsets(beside, &StridedAxis::dst_stride);
  const std::vector<int64_t> cell_src =
      Offsets(inner, &StridedAxis::src_stride);
  for (size_t i = 0; i < run_src.size(); ++i) {
    Recipe::Run& run = recipe.runs.emplace_back(Recipe::Run{run_dst[i]});
    for (const int64_t offset : cell_src) {
      for (int64_t byte = 0; byte < cell; ++byte) {
        run.bytes.push_back({0, run_src[i] + offset + byte});
      }
    }
  }
  return recipe;
}

// Shuffles along axes[index]. An item has the axes that lie inside that one on
// either side, so that each is passed over once.
std::optional<StridedCopy> PlanShuffle(const Layout& layout, size_t index) {
  const absl::Span<const StridedAxis> axes = layout.axes;
  const StridedAxis along = axes[index];
  std::vector<StridedAxis> outer;
  std::vector<StridedAxis> beside;
  int64_t runs = 1;
  for (const StridedAxis& axis : axes.first(index)) {
    const bool inside = axis.src_stride != 0 &&
                        std::abs(axis.src_stride) < std::abs(along.src_stride);
    (inside ? beside : outer).push_back(axis);
    if (inside) runs *= axis.length;
  }
  const int64_t item_bytes = runs * along.dst_stride;
  if (runs > kMaxItemRuns || item_bytes > kMaxItemBytes) return std::nullopt;
  std::optional<Shuffle> shuffle = Shuffle::Compile(
      ItemRecipe(beside, along, axes.subspan(index + 1), layout.cell),
      along.length, layout.bytes());
  if (!shuffle) return std::nullopt;

  const Split items = {along,
                       RoundUp(kBlockBytes / item_bytes, 8 * shuffle->group())};
  const int64_t passes = layout.bytes() / item_bytes / along.length;
  const double cycles = passes * shuffle->Cycles(along.length);
  const int64_t table_bytes = shuffle->table_bytes();
  return StridedCopy{.method = "shuffle",
                     .blocks = Blocks(outer, {}, items, layout.bytes()),
                     .body =
                         [shuffle = *std::move(shuffle),
                          step = along.src_stride](const Block& block) {
                           const Cursor source = {block.src, step};
                           shuffle.Run(&source, block.dst, block.columns);
                         },
                     .cycles = cycles,
                     .table_bytes = table_bytes};
}

// For a few channels that lie side by side in the source or the destination,
// and in planes on the other side.
std::optional<StridedCopy> PlanChannels(const Layout& layout) {
  std::vector<StridedAxis> outer = layout.axes;
  const StridedAxis last = outer.back();
  outer.pop_back();
  const auto adjacent =
      std::ranges::find(outer, layout.cell, &StridedAxis::src_stride);
  if (adjacent == outer.end()) return std::nullopt;
  const bool splits = last.length > adjacent->length;
  const StridedAxis channels = splits ? *adjacent : last;
  const StridedAxis pixels = splits ? last : *adjacent;
  outer.erase(adjacent);
  const int64_t pixel_bytes = channels.length * layout.cell;
  const ChannelRoutines routines =
      SelectChannelRoutines(channels.length, layout.cell);
  if (routines.lanes == 0 || pixels.length < 4 * routines.lanes ||
      (splits ? pixels.src_stride : pixels.dst_stride) != pixel_bytes) {
    return std::nullopt;
  }
  return StridedCopy{
      .method = "channels",
      .blocks = Blocks(outer, {}, {pixels, kBlockBytes / layout.cell},
                       layout.bytes()),
      .body = [run = splits ? routines.split : routines.merge,
               stride = splits ? channels.dst_stride
                               : channels.src_stride](const Block& block) {
        run(block.src, block.dst, stride, block.columns);
      }};
}

double Cost(const StridedCopy& plan) {
  return plan.cycles + kCyclesPerBlock * plan.blocks.count();
}

}  // namespace

StridedCopy PlanCopy(const Layout& layout) {
  if (layout.axes.empty() || layout.cell >= kLongCell) return PlanRuns(layout);
  const StridedAxis& last = layout.axes.back();
  if (last.src_stride == 0 && last.length * layout.cell >= kLongRepeat) {
    return PlanRepeat(layout);
  }
  if (auto plan = PlanChannels(layout)) return *std::move(plan);
  StridedCopy best = PlanCells(layout);
  const auto consider = [&](std::optional<StridedCopy> plan) {
    if (plan && Cost(*plan) < Cost(best)) best = *std::move(plan);
  };
  consider(PlanTiles(layout));
  if (layout.cell >= kWideCell) return best;
  for (size_t index = layout.axes.size(); index-- > 0;) {
    consider(PlanShuffle(layout, index));
  }
  return best;
}

}  // namespace tensord::copy
