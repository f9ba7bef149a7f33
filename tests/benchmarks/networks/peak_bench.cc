// Prints the most float32 multiply-adds that one thread does in a second.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/benchmarks/networks/peak_bench.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Enough chains to hide the latency of two multipliers. Returns the count.
int64_t MultiplyInRegisters(float seed, float* result) {
  constexpr int kChains = 12, kSteps = 1 << 18;
  const hn::ScalableTag<float> d;
  const auto factor = hn::Set(d, seed);
  hn::Vec<decltype(d)> sums[kChains];
  HWY_UNROLL(12)
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Iota(d, i);
  for (int step = 0; step < kSteps; ++step) {
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::MulAdd(factor, factor, sum);
  }
  HWY_UNROLL(12)
  for (const auto& sum : sums) *result += hn::ReduceSum(d, sum);
  return int64_t{kChains} * kSteps * hn::Lanes(d);
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {

HWY_EXPORT(MultiplyInRegisters);

double MeasurePeak() {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (int turn = 0; turn < 300; ++turn) {
    float result = 0;
    const Clock::time_point start = Clock::now();
    const int64_t count =
        HWY_DYNAMIC_DISPATCH(MultiplyInRegisters)(turn + 1, &result);
    hwy::PreventElision(result);
    const std::chrono::duration<double> took = Clock::now() - start;
    best = std::max(best, count / took.count());
  }
  return best;
}

}  // namespace tensord

int main() { std::printf("%.0f\n", tensord::MeasurePeak()); }
#endif
