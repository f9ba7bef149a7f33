#include "kernels/pad/shortcuts.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace tensord::pad {
namespace {

// An item's tables are two to four times its size, and must stay in L1.
constexpr int64_t kMaxItemBytes = 4 << 10;

// From this size on, copying a row's body beats shuffling it.
constexpr int64_t kLongRow = 192;

// The cost of finding the segments of one axis and starting their loops.
constexpr double kCyclesPerPass = 80;

// Appends the origins of an item whose source starts at `offset`.
void AddOrigins(const Geometry& geometry, size_t level, int64_t offset,
                std::vector<copy::Origin>& bytes) {
  if (level == geometry.axes.size()) {
    for (int64_t i = 0; i < geometry.cell(); ++i) {
      bytes.push_back({0, offset + i});
    }
    return;
  }
  const PaddedAxis& axis = geometry.axes[level];
  for (int64_t position = 0; position < axis.output; ++position) {
    const int64_t source = axis.SegmentAt(position, axis.output).source;
    if (source != Segment::kFill) {
      AddOrigins(geometry, level + 1, offset + source * axis.src_stride, bytes);
      continue;
    }
    for (int64_t i = 0; i < axis.dst_stride; ++i) {
      bytes.push_back(
          {copy::Origin::kConstant,
           static_cast<int64_t>(geometry.fill[i % geometry.width])});
    }
  }
}

copy::Recipe ItemRecipe(const Geometry& geometry, size_t level) {
  const PaddedAxis& along = geometry.axes[level - 1];
  int64_t readable = geometry.cell();
  for (const PaddedAxis& axis : absl::MakeSpan(geometry.axes).subspan(level)) {
    readable += (axis.input - 1) * axis.src_stride;
  }
  copy::Recipe recipe = {
      {{along.src_stride, readable}}, {{}}, along.dst_stride};
  AddOrigins(geometry, level, 0, recipe.runs[0].bytes);
  return recipe;
}

bool Mirrors(const PaddedAxis& axis) {
  return axis.mode == PadMode::kReflect || axis.mode == PadMode::kSymmetric;
}

// An estimate for one row, written segment after segment.
double RowCycles(const Geometry& geometry) {
  const PaddedAxis& row = geometry.axes.back();
  const int passes = 1 + (row.body_begin() > 0) + (row.body_end() < row.output);
  const bool one_pass = passes == 1 || PlanFrame(geometry);
  return (one_pass ? 2 : 4 * passes) + row.bytes() / 32.0;
}

}  // namespace

std::optional<ItemShuffle> PlanItemShuffle(const Geometry& geometry) {
  const std::vector<PaddedAxis>& axes = geometry.axes;
  std::optional<ItemShuffle> best;
  if (axes.back().body() * geometry.cell() >= kLongRow) return best;
  double item_cycles = RowCycles(geometry);
  for (size_t level = axes.size() - 1;
       level > 0 && axes[level].bytes() <= kMaxItemBytes; --level) {
    const PaddedAxis& along = axes[level - 1];
    double cycles = item_cycles * along.output;
    if (std::optional<copy::Shuffle> shuffle = copy::Shuffle::Compile(
            ItemRecipe(geometry, level), along.body(), geometry.bytes())) {
      const double shuffled =
          shuffle->Cycles(along.body()) * along.output / along.body();
      if (shuffled < cycles) {
        cycles = shuffled;
        best = {level, *std::move(shuffle)};
      }
    }
    item_cycles = cycles + kCyclesPerPass;
  }
  return best;
}

std::optional<copy::Frame> PlanFrame(const Geometry& geometry) {
  const PaddedAxis& row = geometry.axes.back();
  const int64_t cell = geometry.cell();
  const bool constant = row.mode == PadMode::kConstant;
  const copy::Frame frame = {row.body_begin() * cell, row.body() * cell,
                             (row.output - row.body_end()) * cell,
                             constant ? geometry.width : cell};
  const bool repeats = constant || (row.mode == PadMode::kEdge && cell <= 8 &&
                                    std::has_single_bit<uint64_t>(cell));
  if (!repeats || !row.padded() || frame.body < copy::Frame::kShortestBody ||
      row.bytes() >= kStreamedRow) {
    return std::nullopt;
  }
  return frame;
}

std::optional<copy::Shuffle> PlanReversal(const Geometry& geometry) {
  const PaddedAxis& row = geometry.axes.back();
  const int64_t cell = geometry.cell();
  const int64_t border =
      std::max(row.body_begin(), row.output - row.body_end());
  if (!Mirrors(row) || cell > 8 || std::has_single_bit<uint64_t>(cell) ||
      border < 32)
    return std::nullopt;
  copy::Recipe recipe = {{{-cell, cell}}, {{}}, cell};
  AddOrigins(geometry, geometry.axes.size(), 0, recipe.runs[0].bytes);
  return copy::Shuffle::Compile(recipe, std::min(border, row.input - 2));
}

}  // namespace tensord::pad
