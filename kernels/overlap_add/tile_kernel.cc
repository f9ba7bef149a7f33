#include "kernels/overlap_add/tile_kernel.h"

#include <algorithm>
#include <memory>

#include "absl/types/span.h"
#include "kernels/core/stop_check.h"
#include "kernels/overlap_add/runs.h"

namespace tensord::overlap_add {
namespace {

// Half of a first-level cache.
constexpr int64_t kTileElements = 4 << 10;

int64_t CellsPerTile(const Problem& problem) {
  return std::clamp<int64_t>(
      kTileElements / std::max<int64_t>(problem.channels, 1), 1,
      problem.axes.back().length);
}

class TileKernel final : public Kernel {
 public:
  explicit TileKernel(const Problem& problem)
      : Kernel("simd:overlap_add"),
        problem_(problem),
        channels_(problem.channels),
        patch_elements_(problem.Total(&Placement::window) * channels_),
        tile_cells_(CellsPerTile(problem)),
        tiles_(CountTiles(problem)) {
    const int64_t read =
        problem.batch * problem.Total(&Placement::patches) * patch_elements_;
    grain_ =
        GrainFor((read / tiles_ + tile_cells_ * channels_) * sizeof(float));
  }

  void Run(const KernelArgs& args) const override {
    ParallelRanges(args.pool, tiles_, grain_,
                   [&](int64_t begin, int64_t end, int) {
                     StopCheck stop(args.pool);
                     for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
                       MakeTile(args, i, stop);
                     }
                   });
  }

 private:
  void MakeTile(const KernelArgs& args, int64_t index, StopCheck& stop) const {
    const auto& [deep, down, across] = problem_.axes;
    const int64_t tiles_per_row = CeilDiv(across.length, tile_cells_);
    const int64_t row = index / tiles_per_row;
    const int64_t image = row / down.length / deep.length;
    const int64_t z = row / down.length % deep.length;
    const int64_t y = row % down.length;
    const int64_t x = index % tiles_per_row * tile_cells_;
    const absl::Span<float> tile(
        args.output<float>() + (row * across.length + x) * channels_,
        std::min(tile_cells_, across.length - x) * channels_);

    std::ranges::fill(tile, 0.0f);
    if (stop.After(tile.size())) return;
    for (int64_t i = 0; i < deep.window && !stop.After(1); ++i) {
      const int64_t layer = deep.PatchAt(z, i);
      if (layer < 0) continue;
      for (int64_t j = 0; j < down.window && !stop.After(1); ++j) {
        const int64_t line = down.PatchAt(y, j);
        if (line < 0) continue;
        const int64_t patch =
            ((image * deep.patches + layer) * down.patches + line) *
            across.patches;
        const int64_t tap = (i * down.window + j) * across.window;
        AddRow(args.input<float>() + patch * patch_elements_ + tap * channels_,
               x, tile, stop);
      }
    }
  }

  // Adds one row of taps, from each patch of a row, to the tile that starts at
  // cell `x`. `in` is that row of the first patch.
  void AddRow(const float* in, int64_t x, absl::Span<float> tile,
              StopCheck& stop) const {
    const Placement& axis = problem_.axes.back();
    const int64_t cells = std::ssize(tile) / channels_;
    const int64_t piece = axis.dilation == 1 ? axis.stride : 1;
    for (int64_t tap = 0; tap < axis.window && !stop.After(1); tap += piece) {
      const int64_t taps = std::min(piece, axis.window - tap);
      const auto start = [&](int64_t patch) {
        return axis.Target(patch, tap) - x;
      };
      const auto count_before = [&](int64_t cell) {
        const int64_t distance = std::max<int64_t>(cell - start(0), 0);
        return std::min(CeilDiv(distance, axis.stride), axis.patches);
      };
      // The patches whose piece reaches into the tile.
      const int64_t first = count_before(1 - taps), end = count_before(cells);
      if (first == end) continue;
      AddRuns({.in = in + first * patch_elements_ + tap * channels_,
               .in_step = patch_elements_,
               .at = start(first) * channels_,
               .step = axis.stride * channels_,
               .length = taps * channels_,
               .count = end - first},
              tile);
      stop.After((end - first) * taps * channels_);
    }
  }

  Problem problem_;
  int64_t channels_;
  int64_t patch_elements_;
  int64_t tile_cells_;
  int64_t tiles_;
  int64_t grain_;
};

}  // namespace

int64_t CountTiles(const Problem& problem) {
  const auto& [deep, down, across] = problem.axes;
  return Product({problem.batch, deep.length, down.length,
                  CeilDiv(across.length, CellsPerTile(problem))});
}

KernelPtr MakeTileKernel(const Problem& problem) {
  return std::make_unique<TileKernel>(problem);
}

}  // namespace tensord::overlap_add
