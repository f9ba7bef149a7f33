#include "kernels/softmax/simd.h"

#include <algorithm>
#include <memory>

#include "kernels/core/stop_check.h"
#include "kernels/reduce/accumulator.h"
#include "kernels/reduce/broadcast.h"
#include "kernels/reduce/tiling.h"
#include "kernels/simd/convert.h"

namespace tensord::softmax {
namespace {

using reduce::Block;
using reduce::Chain;
using reduce::Results;
using reduce::StepKind;
using enum reduce::BroadcastKind;

constexpr DType kFloat32 = DType::kFloat32;

// A tile and its output stay in the first-level cache from pass to pass.
constexpr int64_t kTileElements = 3 << 10;

// Calls `visit(piece, first)` for the rows of `block` from `first` on, a piece
// at a time. A tile has a whole axis, however long that is, but then only one
// `outer`.
template <typename Visitor>
void ForEachPiece(const Block& block, StopCheck& stop, Visitor visit) {
  stop.ForEachRange(block.length, block.results(),
                    [&](int64_t first, int64_t end) {
                      Block piece = block;
                      piece.length = end - first;
                      visit(piece, first);
                    });
}

class SimdSoftmax final : public Kernel {
 public:
  SimdSoftmax(DType dtype, const reduce::Extent& extent, bool log, int threads)
      : Kernel("simd:softmax"),
        dtype_(dtype),
        log_(log),
        max_(KeyMethod(Chain(kFloat32), reduce::OrderKeys(kFloat32, true)),
             extent),
        sum_(SumMethod(Chain(kFloat32), reduce::Term::kValue, kFloat32,
                       DType::kFloat64),
             extent),
        decode_(Chain(max_.result()).Decode(max_.method().code, kFloat32)),
        finish_(Chain(sum_.result())
                    .Cast(kFloat32)
                    .Then(log ? StepKind::kLog : StepKind::kReciprocal)),
        tiling_(
            extent, 2 * sizeof(float),
            std::clamp<int64_t>(kTileElements / (extent.length * extent.inner),
                                1, sum_.max_outer()),
            sum_.max_width()),
        threads_(std::min<int64_t>(threads, tiling_.tasks())) {}

  int64_t scratch_bytes() const override {
    return dtype_ == kFloat32 ? 0 : threads_ * 2 * tile_bytes();
  }

  void Run(const KernelArgs& args) const override {
    tiling_.ForEach(
        args.pool, [&](const reduce::Tile& tile, int thread, StopCheck& stop) {
          const int64_t at = tile.in * Width(dtype_);
          if (dtype_ == kFloat32) {
            RunFloats(args.input() + at, tile.block, args.output() + at, stop);
          } else {
            RunHalves(args.input() + at, tile.block, args.output() + at,
                      args.scratch + 2 * tile_bytes() * thread, stop);
          }
        });
  }

 private:
  int64_t tile_bytes() const {
    return RoundUp(tiling_.tile_elements() * sizeof(float), 64);
  }

  void RunFloats(const std::byte* in, const Block& block, std::byte* out,
                 StopCheck& stop) const {
    const auto apply = [&](reduce::BroadcastKind kind, const std::byte* from,
                           Results& operands) {
      ForEachPiece(block, stop, [&](const Block& piece, int64_t first) {
        const int64_t at = first * block.stride;
        Broadcast(kind, reinterpret_cast<const float*>(from) + at, piece,
                  operands.as<float>(), reinterpret_cast<float*>(out) + at,
                  piece);
      });
    };
    Results raw;
    Results maxima;
    Results totals;
    max_.Run(in, block, raw, stop);
    if (stop.stopped()) return;
    decode_.Run(raw.bytes, block.results(), maxima.bytes);
    apply(kExpOfExcess, in, maxima);
    sum_.Run(out, block, raw, stop);
    if (stop.stopped()) return;
    finish_.Run(raw.bytes, block.results(), totals.bytes);
    // Adding the logarithm to a large maximum first would round it away.
    if (log_) apply(kSubtract, in, maxima);
    apply(log_ ? kSubtract : kMultiply, out, totals);
  }

  void RunHalves(const std::byte* in, const Block& block, std::byte* out,
                 std::byte* scratch, StopCheck& stop) const {
    auto* const scores = reinterpret_cast<float*>(scratch);
    auto* const results = reinterpret_cast<float*>(scratch + tile_bytes());
    const auto for_each_run = [&](auto convert) {
      ForEachPiece(block, stop, [&](const Block& piece, int64_t first) {
        piece.ForEachRun([&](int64_t at, int64_t packed, int64_t count) {
          convert(first * block.stride + at, first * block.width + packed,
                  count);
        });
      });
    };
    for_each_run([&](int64_t at, int64_t packed, int64_t count) {
      simd::WidenToFloat(dtype_, in + 2 * at, count, scores + packed);
    });
    RunFloats(scratch, block.Packed(), scratch + tile_bytes(), stop);
    for_each_run([&](int64_t at, int64_t packed, int64_t count) {
      simd::NarrowFromFloat(dtype_, results + packed, count, out + 2 * at);
    });
  }

  DType dtype_;
  bool log_;
  reduce::Accumulator max_;
  reduce::Accumulator sum_;
  Chain decode_;
  Chain finish_;
  reduce::Tiling tiling_;
  int64_t threads_;
};

}  // namespace

KernelPtr MakeSimdKernel(DType dtype, const reduce::Extent& extent, bool log,
                         int threads) {
  return std::make_unique<SimdSoftmax>(dtype, extent, log, threads);
}

}  // namespace tensord::softmax
