// The Highway kernel: which type it computes in, and how threads share its
// tiles.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/stop_check.h"
#include "kernels/pool/codec.h"
#include "kernels/pool/implementations.h"
#include "kernels/pool/tiling.h"

namespace tensord::pool {
namespace {

// Each of this many float32 roundings in a row is at most 6e-8 of the sum of
// magnitudes, which leaves room for a division within the promised 1e-5.
constexpr int64_t kMaxRoundings = 160;

class SimdKernel final : public Kernel {
 public:
  SimdKernel(const Problem& problem, Tiling tiling, int threads)
      : Kernel(absl::StrCat("simd:pool:", tiling.method)),
        problem_(problem),
        tiling_(std::move(tiling)),
        count_(CeilDiv(problem.outer, tiling_.planes) * tiling_.bands.size()),
        grain_(GrainFor((problem.input_elements() + problem.output_elements()) /
                        count_ * Width(problem.dtype))),
        threads_(std::min<int64_t>(threads, CeilDiv(count_, grain_))) {}

  int64_t scratch_bytes() const override {
    return threads_ * tiling_.scratch_bytes;
  }
  int64_t table_bytes() const override { return tiling_.table_bytes; }

  void Run(const KernelArgs& args) const override {
    const int64_t inputs = problem_.input_elements();
    const int64_t in_plane = inputs / problem_.outer;
    const int64_t out_plane = problem_.output_elements() / problem_.outer;
    const int64_t out_width = Width(problem_.output_dtype());
    const int64_t bands = std::ssize(tiling_.bands);
    ParallelRanges(
        args.pool, count_, grain_, [&](int64_t begin, int64_t end, int thread) {
          StopCheck stop(args.pool);
          for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
            const int64_t plane = i / bands * tiling_.planes;
            const Tiling::Band& band = tiling_.bands[i % bands];
            tiling_.tiles[band.tile].Run(
                {.in = args.input(),
                 .in_size = inputs,
                 .first = plane * in_plane + band.first_input,
                 .count = std::min(tiling_.planes, problem_.outer - plane),
                 .out = args.output() +
                        (plane * out_plane + band.first_output) * out_width,
                 .stop = &stop},
                args.scratch + thread * tiling_.scratch_bytes);
          }
        });
  }

 private:
  Problem problem_;
  Tiling tiling_;
  int64_t count_;  // Of tiles to run.
  int64_t grain_;
  int64_t threads_;
};

KernelPtr MakeTiled(const Problem& problem, const Codec& codec, int threads) {
  std::optional<Tiling> tiling = PlanTiling(problem, codec);
  if (!tiling) return nullptr;
  return std::make_unique<SimdKernel>(problem, *std::move(tiling), threads);
}

// The most roundings between an element and its window's sum.
int64_t Roundings(const Problem& problem) {
  int64_t roundings = 0;
  for (const WindowAxis& axis : problem.axes) {
    // A scan, which takes overlapping windows, has no subtotals.
    const int64_t taps = axis.max_taps();
    const bool fills_vectors =
        &axis != &problem.axes.back() || problem.inner >= 4;
    roundings += axis.stride < axis.window && !axis.adaptive && fills_vectors
                     ? taps
                     : std::min(taps, 2 * kTapsPerBlock) + taps / kTapsPerBlock;
  }
  // A pass of two axes adds longer chains, which matter only after a third.
  return problem.axes.size() == 3 ? roundings + kMaxRows * kTapsPerBlock
                                  : roundings;
}

// The narrowest type that adds up windows well enough, if any does.
std::optional<DType> AccumulatorType(const Problem& problem) {
  const DType dtype = problem.dtype;
  const int64_t cells = problem.window_cells();
  // Tables hold divisors as float32.
  if (problem.divides() && cells > 1 << 24 &&
      std::ranges::any_of(problem.axes, [](const WindowAxis& axis) {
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
  if (problem.kind == PoolKind::kMax) {
    return MakeTiled(problem, MaxCodec(problem.dtype), threads);
  }
  if (problem.kind == PoolKind::kArgMax) {
    return Width(problem.dtype) <= 4 && problem.input_elements() >> 32 == 0
               ? MakeTiled(problem, ArgMaxCodec(problem.dtype), threads)
               : nullptr;
  }
  const std::optional<DType> accumulator = AccumulatorType(problem);
  return accumulator ? MakeSum(problem, *accumulator, threads) : nullptr;
}

}  // namespace tensord::pool
