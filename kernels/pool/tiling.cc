#include "kernels/pool/tiling.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace tensord::pool {
namespace {

// The input of a tile, once encoded. What the first pass makes of it should
// stay in the first-level cache.
constexpr int64_t kTileBytes = 32 << 10;

// Makes one TilePlan for each kind of band.
class TileMaker {
 public:
  TileMaker(const Problem& problem, const Codec& codec, Tiling& tiling)
      : part_(problem), codec_(codec), tiling_(tiling) {
    part_.outer = tiling.planes;
  }

  // The index of the tile for a band whose first axis is `slice`, unless that
  // would be past a limit.
  std::optional<int> TileFor(const WindowAxis& slice) {
    const int next = static_cast<int>(tiling_.tiles.size());
    if (slice.adaptive) {
      // Each band has a phase of its own, but n windows can round to cells in
      // only 2n ways.
      const auto [at, is_new] = adaptive_.try_emplace(WindowsOf(slice), next);
      if (!is_new) return at->second;
    }
    part_.axes[0] = slice;
    std::optional<TilePlan> tile =
        TilePlan::Create(part_, codec_, kMaxTableBytes - tiling_.table_bytes);
    if (!tile || tile->scratch_bytes() > kMaxScratchBytes) return std::nullopt;
    tiling_.table_bytes += tile->table_bytes();
    tiling_.scratch_bytes =
        std::max(tiling_.scratch_bytes, tile->scratch_bytes());
    tiling_.tiles.push_back(*std::move(tile));
    return next;
  }

 private:
  using Windows = std::vector<std::pair<int64_t, int64_t>>;

  static Windows WindowsOf(const WindowAxis& axis) {
    Windows windows(axis.outputs);
    for (int64_t output = 0; output < axis.outputs; ++output) {
      const Taps taps = axis.TapsOf(output);
      windows[output] = {taps.first, taps.count};
    }
    return windows;
  }

  Problem part_;
  const Codec& codec_;
  Tiling& tiling_;
  absl::flat_hash_map<Windows, int> adaptive_;
};

}  // namespace

TileShape ChooseTileShape(const Problem& problem, int64_t width) {
  const WindowAxis& axis = problem.axes[0];
  const int64_t cached_rows =
      kTileBytes / width / std::max(problem.input_row(), problem.output_row());

  // Neighbouring bands both read the rows between them, so a band has enough
  // windows to move on by about their own length.
  int64_t rows = CeilDiv(cached_rows + 1, axis.stride);
  if (axis.reach() / axis.stride > 4) {
    rows = std::max(rows, CeilDiv(axis.reach(), axis.stride));
  }
  rows = CeilDiv(axis.outputs, CeilDiv(axis.outputs, rows));
  if (rows < axis.outputs) return {1, rows};
  const int64_t planes = cached_rows / std::max(axis.length, axis.outputs);
  return {std::clamp<int64_t>(planes, 1, problem.outer), rows};
}

std::optional<Tiling> PlanTiling(const Problem& problem, const Codec& codec) {
  for (const WindowAxis& axis : problem.axes) {
    if (axis.irregular_windows() > kMaxIrregularWindows) return std::nullopt;
  }
  const WindowAxis& axis = problem.axes[0];
  const auto [planes, rows] =
      ChooseTileShape(problem, codec.microkernels.width);
  Tiling tiling = {planes};
  tiling.bands.reserve(CeilDiv(axis.outputs, rows));
  tiling.table_bytes = tiling.bands.capacity() * sizeof(Tiling::Band);

  TileMaker maker(problem, codec, tiling);
  std::optional<WindowAxis> previous;
  std::vector<int> tiles;  // One for each stretch of equal bands.
  for (int64_t row = 0; row < axis.outputs; row += rows) {
    const Range range = {row, std::min(row + rows, axis.outputs)};
    const WindowAxis slice = rows < axis.outputs ? axis.Slice(range) : axis;
    if (std::exchange(previous, slice) != slice) {
      const std::optional<int> tile = maker.TileFor(slice);
      if (!tile) return std::nullopt;
      tiles.push_back(*tile);
    }
    tiling.bands.push_back({axis.InputsOf(range).begin * problem.input_row(),
                            row * problem.output_row(), tiles.back()});
  }
  tiling.method = tiling.tiles[tiles[tiles.size() / 2]].method();
  return tiling;
}

}  // namespace tensord::pool
