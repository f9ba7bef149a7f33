#include "kernels/reduce/log_sum_exp.h"

#include <cmath>

#include "kernels/reduce/accumulator.h"
#include "kernels/reduce/broadcast.h"
#include "kernels/reduce/exp_sum.h"

namespace tensord::reduce {
namespace {

constexpr DType kFloat32 = DType::kFloat32;

class LogSumExp {
 public:
  LogSumExp(const Chain& to_float, const Extent& extent)
      : max_(KeyMethod(to_float, OrderKeys(kFloat32, true)), extent),
        sum_(SumMethod(to_float, Term::kValue, kFloat32, DType::kFloat64),
             extent, /*staged=*/true),
        decode_(Chain(max_.result()).Decode(max_.method().code, kFloat32)),
        log_(Chain(sum_.result()).Cast(kFloat32).Then(StepKind::kLog)) {}

  const Accumulator& sum() const { return sum_; }

  void operator()(const std::byte* in, const Block& block, Results& out,
                  StopCheck& stop) const {
    Results spare;
    Results maxima;
    max_.Run(in, block, spare, stop);
    if (stop.stopped()) return;
    decode_.Run(spare.bytes, block.results(), maxima.bytes);
    const float* const max = maxima.as<float>();
    sum_.Run(
        in, block, spare,
        [&](const std::byte* from, const Block& piece, std::byte* stage) {
          StageTerms(from, piece, max, stage);
        },
        stop);
    if (stop.stopped()) return;
    log_.Run(spare.bytes, block.results(), out.bytes);
    AddMaxima(max, block.results(), out.as<float>());
  }

 private:
  void StageTerms(const std::byte* in, Block piece, const float* max,
                  std::byte* stage) const {
    if (const Chain& to_float = max_.method().prepare; !to_float.empty()) {
      RunOnBlock(to_float, in, piece, stage);
      in = stage;
      piece = piece.Packed();
    }
    Broadcast(BroadcastKind::kExpOfExcess, reinterpret_cast<const float*>(in),
              piece, max, reinterpret_cast<float*>(stage), piece.Packed());
  }

  // The logarithm is NaN where the maximum is not finite, and is itself the
  // answer.
  static void AddMaxima(const float* max, int64_t count, float* logs) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      logs[i] = max[i] + (std::isnan(logs[i]) ? 0 : logs[i]);
    }
  }

  Accumulator max_;
  Accumulator sum_;
  Chain decode_;
  Chain log_;
};

}  // namespace

Reducer LogSumExpReducer(const Chain& to_float, const Extent& extent) {
  const DType input = to_float.input();
  if (const ExpSumFunction row = FindExpSum(input);
      row && extent.inner == 1 && extent.length >= kShortestExpSum) {
    return {input, kFloat32,
            std::min<int64_t>(GrainFor(4 * extent.length * Width(input)),
                              kResultBytes / sizeof(float)),
            1,
            [row, input](const std::byte* in, const Block& block, Results& out,
                         StopCheck& stop) {
              for (int64_t o = 0; o < block.outer && !stop.After(block.length);
                   ++o) {
                out.as<float>()[o] = row(
                    in + o * block.outer_stride * Width(input), block.length);
              }
            }};
  }
  const LogSumExp run(to_float, extent);
  return {input, kFloat32, run.sum().max_outer(), run.sum().max_width(), run};
}

}  // namespace tensord::reduce
