// Finds the largest key of a block, then looks for it while the block is still
// in the cache.

#include <algorithm>
#include <cstring>
#include <memory>

#include "kernels/reduce/accumulator.h"
#include "kernels/reduce/implementations.h"
#include "kernels/reduce/tiling.h"

namespace tensord::reduce {
namespace {

Chain LowestTies(DType dtype, bool largest) {
  const auto [top, low, high] = OrderTies(dtype, largest);
  return Chain(KeyType(dtype))
      .Then(StepKind::kLowestTie, {.integer = {top, low, high}});
}

// What both kernels do with a block.
class Finder {
 public:
  Finder(const Problem& problem, const Extent& extent)
      : Finder(problem.input.dtype, problem.kind == ReduceKind::kArgMax,
               problem.select_last_index, extent) {}

  const Accumulator& accumulator() const { return accumulator_; }
  int width() const { return Width(accumulator_.result()); }
  bool last() const { return last_; }

  // Writes the lowest key that counts as each result's extreme.
  void FindThresholds(const std::byte* in, const Block& block, std::byte* out,
                      StopCheck& stop) const {
    Results keys;
    accumulator_.Run(in, block, keys, stop);
    if (stop.stopped()) return;
    ties_.Run(keys.bytes, block.results(), out);
  }

  void Locate(const std::byte* in, const Block& block,
              const Results& thresholds, int64_t* out) const {
    locate_(in, block, accumulator_.method().code, thresholds.bytes, last_,
            out);
  }

 private:
  Finder(DType dtype, bool largest, bool last, const Extent& extent)
      : accumulator_(KeyMethod(Chain(dtype), OrderKeys(dtype, largest)),
                     extent),
        ties_(LowestTies(dtype, largest)),
        locate_(FindLocate(KeyType(dtype), IsFloat(dtype))),
        last_(last) {}

  Accumulator accumulator_;
  Chain ties_;
  LocateFunction locate_;
  bool last_;
};

class ArgKernel final : public Kernel {
 public:
  ArgKernel(Finder finder, const Tiling& tiling)
      : Kernel("simd:reduce:arg"),
        finder_(std::move(finder)),
        tiling_(tiling) {}

  void Run(const KernelArgs& args) const override {
    tiling_.ForEach(args.pool, [&](const Tile& tile, int, StopCheck& stop) {
      const std::byte* in = args.input() + tile.in * finder_.width();
      Results thresholds;
      finder_.FindThresholds(in, tile.block, thresholds.bytes, stop);
      if (stop.After(tile.block.elements())) return;
      finder_.Locate(in, tile.block, thresholds,
                     args.output<int64_t>() + tile.out);
    });
  }

 private:
  Finder finder_;
  Tiling tiling_;
};

// The most columns for which LongArgKernel pays: each may need a part of its
// own to be read again.
constexpr int64_t kFewColumns = 64;

// For a long axis: notes the extremes of its parts, then reads again only the
// parts that hold a winner.
class LongArgKernel final : public Kernel {
 public:
  LongArgKernel(Finder finder, const Tiling& tiling)
      : Kernel("simd:reduce:arg"),
        finder_(std::move(finder)),
        tiling_(tiling),
        keys_(KeyLoops(finder_.accumulator().result(), false)),
        locate_(FindLocate(keys_.result, false)) {}

  int64_t scratch_bytes() const override {
    return tiling_.results() * finder_.width();
  }

  void Run(const KernelArgs& args) const override {
    const int width = finder_.width();
    tiling_.ForEach(args.pool, [&](const Tile& tile, int, StopCheck& stop) {
      finder_.FindThresholds(args.input() + tile.in * width, tile.block,
                             args.scratch + tile.out * width, stop);
    });
    // If a tile above was cut short, the pool skips all of these tasks.
    const Extent& extent = tiling_.extent();
    const int64_t row_bytes = extent.inner * width;
    ParallelRanges(args.pool, extent.outer,
                   GrainFor(tiling_.part_length() * row_bytes),
                   [&](int64_t begin, int64_t end, int) {
                     for (int64_t o = begin; o < end; ++o) {
                       Locate(args.input() + o * extent.length * row_bytes,
                              args.scratch + o * tiling_.parts() * row_bytes,
                              args.output<int64_t>() + o * extent.inner);
                     }
                   });
  }

 private:
  void Locate(const std::byte* in, const std::byte* part_keys,
              int64_t* out) const {
    const int64_t inner = tiling_.extent().inner;
    const Block parts = Block::Dense(1, tiling_.parts(), inner);
    Results thresholds;
    int64_t winners[kFewColumns];
    keys_.fold(part_keys, parts, {}, thresholds.bytes);
    locate_(part_keys, parts, {}, thresholds.bytes, finder_.last(), winners);

    for (int64_t w = 0; w < inner; ++w) {
      const int64_t part = winners[w];
      if (part < 0) {
        continue;  // Done along with an earlier column.
      }
      const int64_t start = part * tiling_.part_length();
      const int64_t length =
          std::min(tiling_.part_length(), tiling_.extent().length - start);
      int64_t found[kFewColumns];
      finder_.Locate(in + start * inner * finder_.width(),
                     Block::Dense(1, length, inner), thresholds, found);
      for (int64_t other = w; other < inner; ++other) {
        if (winners[other] != part) continue;
        out[other] = start + found[other];
        winners[other] = -1;
      }
    }
  }

  Finder finder_;
  Tiling tiling_;
  Loops keys_;
  LocateFunction locate_;
};

}  // namespace

KernelPtr MakeArgKernel(const Problem& problem) {
  const Extent extent = SplitByAxis(problem.layout)[0];
  Finder finder(problem, extent);
  Tiling tiling(extent, finder.width(), finder.accumulator().max_outer(),
                finder.accumulator().max_width());
  if (extent.inner <= kFewColumns) {
    tiling.CutLength(std::numeric_limits<int64_t>::max(), 32 << 10);
  }
  if (tiling.parts() > 1) {
    return std::make_unique<LongArgKernel>(std::move(finder), tiling);
  }
  return std::make_unique<ArgKernel>(std::move(finder), tiling);
}

}  // namespace tensord::reduce
