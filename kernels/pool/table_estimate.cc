#include "kernels/pool/table_estimate.h"

#include <algorithm>

#include "kernels/pool/method.h"
#include "kernels/pool/microkernels.h"
#include "kernels/pool/tiling.h"

// Sizes are doubles here, since their products can pass any integer's range.

namespace tensord::pool {
namespace {

// Of the Highway targets.
constexpr int64_t kNarrowestVector = 16;
constexpr int64_t kWidestVector = 64;

// A growing std::vector holds its old buffer beside one twice as large.
constexpr double kGrowth = 3;

// A TilePlan and its steps, apart from their tables.
constexpr double kTileOverhead = 4 << 10;

// The tables of the shuffles method, for `outputs` of the windows of `axis`.
double ShuffleBytes(const WindowAxis& axis, int64_t outputs, int64_t cell,
                    int64_t width) {
  const int64_t cells = kWidestVector / width / cell;  // In a vector.
  if (cells == 0) return 0;
  if (std::min(axis.reach(), axis.length) > 2 * cells) {
    // All that shuffles can do is to keep every so many results of doubling.
    if (axis.adaptive || axis.stride == 1) return 0;
    return ShuffleBytes({.length = PaddedLength(axis),
                         .outputs = axis.outputs,
                         .stride = axis.stride},
                        outputs, cell, width);
  }
  const int64_t room = kNarrowestVector / width / cell - axis.reach();
  const int64_t shuffles =
      CeilDiv(outputs, std::max<int64_t>(room, 0) / axis.stride + 1);

  // Shuffles share their indices, unless their windows lie differently. As
  // many adaptive windows as there are lanes can do so in twice as many ways.
  const int64_t odd =
      axis.adaptive ? 2 * (kWidestVector + 1) : axis.irregular_windows();
  const double vectors = 1.0 * std::min(shuffles, odd + 3) * axis.max_taps();
  // The table of those that are known has a copy of each, and its own slots.
  return kGrowth * shuffles * sizeof(WindowShuffle) +
         (kGrowth + 3) * vectors * sizeof(LaneIndices);
}

// All of one tile's tables.
double TileBytes(const Problem& problem, TileShape shape, int64_t width) {
  double bytes = kTileOverhead;
  double windows = 1;
  bool divisors_vary = false;
  int64_t cell = problem.input_elements() / problem.outer;
  for (const WindowAxis& axis : problem.axes) {
    const int64_t outputs =
        &axis == &problem.axes[0] ? shape.rows : axis.outputs;
    const double runs = std::min(axis.irregular_windows(), outputs) + 1;
    cell /= axis.length;
    bytes += std::max(runs * sizeof(WindowRun),
                      ShuffleBytes(axis, outputs, cell, width));
    windows *= outputs;
    divisors_vary |= axis.Steady().size() < axis.outputs;
  }
  if (problem.axes[0].adaptive) bytes += 2.0 * shape.rows * sizeof(Taps);
  if (problem.divides() && divisors_vary) {
    // A divisor for each output, made from two lists of equal stretches.
    bytes += windows * (1.0 * shape.planes * problem.inner * sizeof(float) +
                        2 * sizeof(TilePlan::Stretch));
  }
  return bytes;
}

double TilingBytes(const Problem& problem, int64_t width) {
  const WindowAxis& axis = problem.axes[0];
  const TileShape shape = ChooseTileShape(problem, width);
  const int64_t bands = CeilDiv(axis.outputs, shape.rows);
  // Besides those with irregular windows, the interior and the last.
  int64_t tiles =
      std::min(bands, CeilDiv(axis.irregular_windows(), shape.rows) + 4);
  if (axis.adaptive) tiles = std::min(tiles, 2 * shape.rows + 1);
  return bands * (sizeof(Tiling::Band) + kGrowth * sizeof(int)) +
         tiles * TileBytes(problem, shape, width);
}

}  // namespace

int64_t EstimateTableBytes(const Problem& problem) {
  for (const WindowAxis& axis : problem.axes) {
    if (axis.irregular_windows() > kMaxIrregularWindows) return 0;
  }
  // A sum of floats may have a second kernel, in case the first overflows.
  const bool sums =
      problem.kind != PoolKind::kMax && problem.kind != PoolKind::kArgMax;
  const int kernels = sums && IsFloat(problem.dtype) ? 2 : 1;
  const int widest = problem.kind == PoolKind::kMax ? Width(problem.dtype) : 8;

  double bytes = 0;
  for (int width = Width(problem.dtype); width <= widest; width *= 2) {
    bytes = std::max(bytes, TilingBytes(problem, width));
  }
  // PlanTiling() gives up at its limit, perhaps just after a table has grown.
  return static_cast<int64_t>(
      std::min(kernels * bytes, (kernels + kGrowth) * kMaxTableBytes));
}

}  // namespace tensord::pool
