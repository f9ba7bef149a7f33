// Cuts a pool into tiles: several whole planes, or a band of one plane's first
// axis.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/pool/codec.h"
#include "kernels/pool/implementations.h"
#include "kernels/pool/tile.h"

namespace tensord::pool {
namespace {

// The input of a tile, once encoded. What the first pass makes of it should
// stay in the first-level cache.
constexpr int64_t kTileBytes = 32 << 10;

// Pools that would need more than these are left to the reference. It takes
// millions of irregular windows on one axis, or of elements in one window.
constexpr int64_t kMaxIrregularWindows = 1 << 20;
constexpr int64_t kMaxTableBytes = 64 << 20;
constexpr int64_t kMaxScratchBytes = 256 << 20;

// Each of this many float32 roundings in a row is at most 6e-8 of the sum of
// magnitudes, which leaves room for a division within the promised 1e-5.
constexpr int64_t kMaxRoundings = 160;

struct Band {
  int64_t first_input;
  int64_t first_output;
  int64_t tile;
};

class SimdKernel final : public Kernel {
 public:
  struct Tiling {
    int64_t planes;  // In a tile. If several, there is one band.
    std::vector<Band> bands;
    std::vector<Tile> tiles;  // Bands that look alike share one.
    int64_t table_bytes = 0;
    int64_t scratch_bytes = 0;  // For each thread.
  };

  SimdKernel(const Problem& problem, Tiling tiling, int threads)
      : Kernel(absl::StrCat("simd:pool:",
                            tiling.tiles[tiling.tiles.size() / 2].method())),
        problem_(problem),
        tiling_(std::move(tiling)),
        count_(CeilDiv(problem.outer, tiling_.planes) * tiling_.bands.size()),
        grain_(GrainFor((problem.input_elements() + problem.output_elements()) /
                        count_ * Width(problem.dtype))),
        lanes_(std::min<int64_t>(threads, CeilDiv(count_, grain_))) {}

  int64_t scratch_bytes() const override {
    return lanes_ * tiling_.scratch_bytes;
  }
  int64_t table_bytes() const override { return tiling_.table_bytes; }

  void Run(const KernelArgs& args) const override {
    const int64_t inputs = problem_.input_elements();
    const int64_t in_plane = inputs / problem_.outer;
    const int64_t out_plane = problem_.output_elements() / problem_.outer;
    const int64_t out_width = Width(problem_.output_dtype());
    const int64_t bands = std::ssize(tiling_.bands);
    ParallelRanges(
        args.pool, count_, grain_, [&](int64_t begin, int64_t end, int lane) {
          for (int64_t i = begin; i < end; ++i) {
            const int64_t plane = i / bands * tiling_.planes;
            const Band& band = tiling_.bands[i % bands];
            tiling_.tiles[band.tile].Run(
                {.in = args.input(),
                 .in_size = inputs,
                 .first = plane * in_plane + band.first_input,
                 .count = std::min(tiling_.planes, problem_.outer - plane),
                 .out = args.output() +
                        (plane * out_plane + band.first_output) * out_width},
                args.scratch + lane * tiling_.scratch_bytes);
          }
        });
  }

 private:
  Problem problem_;
  Tiling tiling_;
  int64_t count_;  // Of tiles to run.
  int64_t grain_;
  int64_t lanes_;
};

KernelPtr MakeTiled(const Problem& problem, const Codec& codec, int threads) {
  const Axis& axis = problem.axes[0];
  const int64_t in_row = problem.input_elements() / problem.outer / axis.length;
  const int64_t out_row =
      problem.output_elements() / problem.outer / axis.outputs;
  const int64_t row_bytes = std::max(in_row, out_row) * codec.folds.width;

  // Neighbouring bands both read the rows between them, so a band has enough
  // windows to move on by about their own length.
  int64_t rows = CeilDiv(kTileBytes / row_bytes + 1, axis.stride);
  if (axis.reach() / axis.stride > 4) {
    rows = std::max(rows, CeilDiv(axis.reach(), axis.stride));
  }
  rows = CeilDiv(axis.outputs, CeilDiv(axis.outputs, rows));
  const int64_t planes =
      kTileBytes / row_bytes / std::max(axis.length, axis.outputs);

  SimdKernel::Tiling tiling = {
      rows < axis.outputs ? 1 : std::clamp<int64_t>(planes, 1, problem.outer)};
  Problem part = problem;
  part.outer = tiling.planes;
  for (int64_t row = 0; row < axis.outputs; row += rows) {
    const Range range = {row, std::min(row + rows, axis.outputs)};
    const Axis slice = rows < axis.outputs ? axis.Slice(range) : axis;
    if (row == 0 || slice != part.axes[0]) {
      part.axes[0] = slice;
      const Tile& tile = tiling.tiles.emplace_back(part, codec);
      tiling.table_bytes += tile.table_bytes();
      tiling.scratch_bytes =
          std::max(tiling.scratch_bytes, tile.scratch_bytes());
      if (tiling.table_bytes > kMaxTableBytes ||
          tiling.scratch_bytes > kMaxScratchBytes) {
        return nullptr;
      }
    }
    tiling.bands.push_back({axis.InputsOf(range).begin * in_row, row * out_row,
                            std::ssize(tiling.tiles) - 1});
    tiling.table_bytes += sizeof(Band);
  }
  return std::make_unique<SimdKernel>(problem, std::move(tiling), threads);
}

// The most roundings between an element and its window's sum.
int64_t Roundings(const Problem& problem) {
  int64_t roundings = 0;
  for (const Axis& axis : problem.axes) {
    // A scan, which takes overlapping windows, has no subtotals.
    const int64_t taps = axis.max_taps();
    roundings += axis.stride < axis.window && !axis.adaptive
                     ? taps
                     : std::min(taps, 2 * kTapsPerBlock) + taps / kTapsPerBlock;
  }
  // A pass of two axes adds longer chains, which matter only after a third.
  return problem.axes.size() == 3 ? roundings + kMaxRows * kTapsPerBlock
                                  : roundings;
}

// The narrowest type that adds up windows well enough, if any does.
std::optional<DType> Accumulator(const Problem& problem) {
  const DType dtype = problem.dtype;
  const int64_t cells = problem.window_cells();
  // Tables hold divisors as float32.
  if (problem.divides() && cells > 1 << 24 &&
      std::ranges::any_of(problem.axes, [](const Axis& axis) {
        return axis.Steady().size() < axis.outputs;
      })) {
    return std::nullopt;
  }
  if (IsFloat(dtype)) {
    // The root of a small power magnifies its sum's error.
    return dtype == DType::kFloat64 || problem.power < 0.5 ||
                   Roundings(problem) > kMaxRoundings
               ? DType::kFloat64
               : DType::kFloat32;
  }
  // Integer sums must be exact, with bits to spare for rounding the quotient.
  const int64_t range = SaturatingMul(cells, int64_t{1} << 8 * Width(dtype));
  if (range <= 1 << 15) return DType::kInt16;
  if (range <= 1 << 24) return DType::kFloat32;
  if (range <= int64_t{1} << 48) return DType::kFloat64;
  return std::nullopt;
}

KernelPtr MakeSum(const Problem& problem, DType accumulator, int threads) {
  const DType dtype = problem.dtype;
  KernelPtr kernel =
      MakeTiled(problem,
                SumCodec(dtype, accumulator,
                         /*magnitudes=*/problem.kind != PoolKind::kAverage,
                         problem.power),
                threads);
  const bool has_headroom =
      problem.power <= 2 && problem.power >= 1 &&
      (dtype == DType::kFloat16 ||
       (accumulator == DType::kFloat64 && dtype != DType::kFloat64));
  if (!kernel || !IsFloat(dtype) || has_headroom) return kernel;
  KernelPtr careful = accumulator == DType::kFloat32
                          ? MakeSum(problem, DType::kFloat64, threads)
                          : nullptr;
  return GuardRange(problem, std::move(kernel),
                    careful ? std::move(careful) : MakeReference(problem));
}

}  // namespace

KernelPtr MakeSimd(const Problem& problem, int threads) {
  for (const Axis& axis : problem.axes) {
    if (axis.outputs - axis.Interior().size() > kMaxIrregularWindows) {
      return nullptr;
    }
  }
  if (problem.kind == PoolKind::kMax) {
    return MakeTiled(problem, MaxCodec(problem.dtype), threads);
  }
  if (problem.kind == PoolKind::kArgMax) {
    return Width(problem.dtype) <= 4 && problem.input_elements() >> 32 == 0
               ? MakeTiled(problem, ArgMaxCodec(problem.dtype), threads)
               : nullptr;
  }
  const std::optional<DType> accumulator = Accumulator(problem);
  return accumulator ? MakeSum(problem, *accumulator, threads) : nullptr;
}

}  // namespace tensord::pool
