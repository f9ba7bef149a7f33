// Every kernel returns soon once its pool asks it to stop. Time is counted in
// polls, and the shapes are those that make the longest tasks.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/gather.h"
#include "kernels/copy/view.h"
#include "kernels/core/stop_check.h"
#include "kernels/cumsum/cumsum.h"
#include "kernels/dft/dft.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/overlap_add/overlap_add.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/reduce/weighted_sum.h"
#include "kernels/resize/resize.h"
#include "kernels/scatter/scatter.h"
#include "kernels/softmax/softmax.h"
#include "kernels/top_k/top_k.h"
#include "kernels/transpose/transpose.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;

constexpr int64_t kLong = 1 << 20;
constexpr int64_t kNever = INT64_MAX;

// A kernel asks at least once for so many operations on elements.
constexpr int64_t kWorkPerPoll = 2 * StopCheck::kPeriod;

// Once told, it may ask again on its way out of each loop and pass.
constexpr int64_t kPollsToLeave = 12;

// One thread, which says stop from poll number `patience` on.
class ImpatientPool final : public ThreadPool {
 public:
  explicit ImpatientPool(int64_t patience) : patience_(patience) {}

  int64_t polls() const { return polls_; }

  int size() const override { return 1; }
  void ParallelFor(int64_t count, Task task) override {
    InlinePool(this).ParallelFor(count, task);
  }
  bool stop_requested() const override { return polls_++ >= patience_; }

 private:
  int64_t patience_;
  mutable int64_t polls_ = 0;
};

// Runs `kernel` on dirty scratch memory, and returns how often it polled. A
// stray access hits an unreadable page or a guard.
int64_t CountPolls(const Kernel& kernel, const TestTensors& inputs,
                   TensorTypes output_types, int64_t patience) {
  TestTensors written(output_types.begin(), output_types.end());
  std::vector<const std::byte*> in;
  for (const TestTensor& input : inputs) in.push_back(input.data());
  std::vector<std::byte*> out;
  for (const TestTensor& output : written) out.push_back(output.data());
  written.emplace_back(
      TensorType{kUint8, {RoundUp(kernel.scratch_bytes(), 64)}});

  ImpatientPool pool(patience);
  const KernelArgs args = {in, out, written.back().data(), pool};
  if (kernel.Check(args).ok()) kernel.Run(args);
  for (const TestTensor& tensor : written) EXPECT_TRUE(tensor.GuardIsIntact());
  return pool.polls();
}

// `work` is the least that any implementation must do. Returns the kernel's
// name.
template <typename Spec>
std::string ExpectStopsOn(Backend backend, const Spec& spec,
                          const TestTensors& inputs, int64_t work = kLong) {
  const std::vector<TensorType> types = TypesOf(inputs);
  const InferredTypes inferred = InferTypes(spec, types).value();
  const KernelPtr kernel = MakeKernel(spec, types, {backend});
  SCOPED_TRACE(kernel->name() + " of " + ToString(types[0]) + " " +
               AttributesOf(spec).text());

  const int64_t polls = CountPolls(*kernel, inputs, inferred.outputs, kNever);
  EXPECT_GE(polls, work / kWorkPerPoll);
  for (const int64_t patience :
       {int64_t{0}, int64_t{2}, polls / 3, polls * 3 / 4}) {
    EXPECT_LE(CountPolls(*kernel, inputs, inferred.outputs, patience),
              patience + kPollsToLeave);
  }
  return kernel->name();
}

template <typename Spec>
void ExpectStops(const Spec& spec, const TestTensors& inputs,
                 int64_t work = kLong) {
  ExpectStopsOn(Backend::kSimd, spec, inputs, work);
  ExpectStopsOn(Backend::kReference, spec, inputs, work);
}

TestTensor Any(DType dtype, const Dims& shape) {
  Rng rng(1);
  return TestTensor::Random({dtype, shape}, rng);
}

TEST(StopCheckTest, AsksOncePerPeriodAndThenStaysStopped) {
  ImpatientPool pool(2);
  StopCheck stop(pool);
  int64_t done = 0;
  stop.ForEachRange(kLong, 1, [&](int64_t, int64_t end) { done = end; });
  EXPECT_EQ(done, 2 * StopCheck::kPeriod);
  EXPECT_EQ(pool.polls(), 3);
  EXPECT_TRUE(stop.stopped());
  EXPECT_TRUE(stop.After(0));
}

TEST(StopTest, ASingleRangeIsSkippedLikeAnyTask) {
  ImpatientPool pool(0);
  ParallelRanges(pool, 1, 1, [](int64_t, int64_t, int) { FAIL(); });
}

TEST(StopTest, Copies) {
  const TestTensor row = Any(kFloat32, {1, kLong});
  ExpectStops(TransposeSpec{}, {Any(kFloat32, {1024, 1024})});
  ExpectStops(ViewSpec{{kLong}, {0}}, {row});
  ExpectStops(PadSpec{.end = {0, kLong}, .mode = PadMode::kWrap},
              {Any(kFloat32, {1, 3})});
  ExpectStops(ConcatSpec{1}, {row, row});
  ExpectStops(GatherSpec{1}, {row, TestTensor::Of({kInt32, {kLong, 1}},
                                                  std::vector<double>(kLong))});
}

TEST(StopTest, GatherOfOneLongCell) {
  constexpr int64_t kBytes = 65 << 20;
  ExpectStopsOn(
      Backend::kSimd, GatherSpec{},
      {TestTensor({kUint8, {1, kBytes}}), TestTensor::Of({kInt32, {1}}, {0})},
      kBytes);
}

// Its tasks are sized by their traffic, which is little here.
TEST(StopTest, ALongProgramOnABroadcastValue) {
  constexpr int64_t kRows = 1 << 15;
  ElementwiseSpec spec = {{{ElementOp::kRem, {0, 0}}}};
  for (int i = 0; i < 30; ++i)
    spec.program.push_back({ElementOp::kRem, {0, 2 + i}});
  spec.program.push_back({ElementOp::kLess, {32, 1}});
  ExpectStops(spec, {Any(kFloat64, {kRows, 1}), Any(kFloat64, {2})},
              31 * kRows);
}

TEST(StopTest, ReductionsToFewResults) {
  using enum ReduceKind;
  for (const Dims& shape : {Dims{kLong, 1}, Dims{kLong / 8, 8}}) {
    const TestTensor input = Any(kFloat32, shape);
    for (const ReduceKind kind : {kSum, kMax, kProd, kLogSumExp, kArgMax}) {
      ExpectStopsOn(Backend::kSimd, ReduceSpec{kind, {0}}, {input});
    }
  }
  const TestTensor row = Any(kFloat64, {kLong});
  ExpectStopsOn(Backend::kAuto, ReduceSpec{kLogSumExp}, {row});
  ExpectStopsOn(Backend::kReference, ReduceSpec{kArgMin}, {row});
  ExpectStopsOn(Backend::kAuto, WeightedSumSpec{},
                {Any(kFloat32, {1, kLong, 1}), Any(kFloat32, {1, kLong})});
}

TEST(StopTest, TheSecondTryAfterAnOverflow) {
  Rng rng(1);
  const TestTensor huge =
      TestTensor::Random({kFloat64, {1, 1, kLong}}, rng, 1e307, 1e308);
  ExpectStopsOn(Backend::kSimd, ReduceSpec{ReduceKind::kMean}, {huge},
                2 * kLong);
  ExpectStopsOn(Backend::kSimd, PoolSpec{.kind = PoolKind::kRms}, {huge},
                2 * kLong);
}

TEST(StopTest, SoftmaxOfOneRow) {
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    ExpectStopsOn(Backend::kAuto, SoftmaxSpec{}, {Any(dtype, {kLong})},
                  3 * kLong);
  }
}

TEST(StopTest, TopKOfOneRow) {
  constexpr int64_t kSorted = 1 << 17;
  ExpectStopsOn(Backend::kSimd, TopKSpec{1}, {Any(kFloat32, {kLong})});
  ExpectStopsOn(Backend::kSimd, TopKSpec{1, 0}, {Any(kFloat32, {kLong, 2})});
  ExpectStops(TopKSpec{kSorted}, {Any(kFloat32, {kSorted})}, 16 * kSorted);
}

TEST(StopTest, RunningSumsAndScatters) {
  const TestTensor row = Any(kFloat32, {kLong});
  ExpectStopsOn(Backend::kAuto, CumSumSpec{}, {row});
  const TestTensor zeros =
      TestTensor::Of({kInt32, {kLong}}, std::vector<double>(kLong));
  ExpectStopsOn(Backend::kAuto, GatherElementsSpec{}, {row, zeros});
}

TEST(StopTest, Resizes) {
  const TestTensor image = Any(kFloat32, {1024, 1024});
  ExpectStops(ResizeSpec{.shape = {1000, 1100}, .mode = ResizeMode::kLinear},
              {image});
  ExpectStops(
      ResizeSpec{
          .shape = {1, 1}, .mode = ResizeMode::kLinear, .antialias = true},
      {image});
}

TEST(StopTest, OverlapAddIntoOneTile) {
  ExpectStops(OverlapAddSpec{{2047}, {1}, {1}, {0}},
              {Any(kFloat32, {1, 1024, 1024, 1})});
}

TEST(StopTest, FourierTransformOfAPrimeLength) {
  ExpectStops(DftSpec{}, {Any(kFloat32, {1031, 1})});
}

// A tile has all of every axis but the first, so each of these is one task.
TEST(StopTest, EachMethodOfPoolInOneTile) {
  const auto method = [](const Dims& lengths, int64_t channels, int64_t window,
                         int64_t stride) {
    PoolSpec spec = {.layout = PoolLayout::kChannelsLast,
                     .window = Dims(lengths.size() + 1, 2),
                     .strides = Dims(lengths.size() + 1, 1)};
    spec.window.back() = window;
    spec.strides.back() = stride;
    Dims shape = {1, 2};
    shape.insert(shape.end(), lengths.begin(), lengths.end());
    shape.push_back(channels);
    return ExpectStopsOn(Backend::kSimd, spec, {TestTensor({kFloat32, shape})});
  };
  // Which shape gets which method depends on the width of a vector.
  const std::vector<std::string> names = {
      method({kLong / 4}, 16, 4, 4),    method({512, 4096}, 1, 3, 3),
      method({1024, 4096}, 1, 2, 2),    method({kLong}, 1, 512, 512),
      method({kLong / 64}, 64, 101, 1), method({kLong}, 1, 101, 1)};
  EXPECT_THAT(names,
              ::testing::IsSupersetOf({"simd:pool:runs", "simd:pool:across",
                                       "simd:pool:scan", "simd:pool:ladder"}));
}

TEST(StopTest, PoolOfOneWindow) {
  const TestTensor line = Any(kFloat64, {1, 1, kLong});
  const PoolSpec cubes = {.kind = PoolKind::kLp, .p = 3};
  ExpectStopsOn(Backend::kReference, cubes, {line});
  ExpectStopsOn(Backend::kSimd, cubes,
                {TestTensor({kFloat32, {1, 1, 16 * kLong}})});
  ExpectStops(PoolSpec{.kind = PoolKind::kArgMax}, {line});
  ExpectStopsOn(
      Backend::kSimd,
      PoolSpec{
          .kind = PoolKind::kLp, .layout = PoolLayout::kChannelsLast, .p = 2.5},
      {Any(kFloat64, {1, kLong / 16, 16})});
}

// Left to itself, oneDNN would make one task for the one thread.
TEST(StopTest, OnednnOnOneThread) {
  const auto expect_tasks = [](const auto& spec, const Dims& shape) {
    const TestTensor input({kFloat32, shape});
    EXPECT_THAT(
        ExpectStopsOn(Backend::kOnednn, spec, {input}, 3 * kWorkPerPoll),
        ::testing::StartsWith("onednn:"));
  };
  expect_tasks(TransposeSpec{}, {4096, 4352});
  expect_tasks(ReduceSpec{ReduceKind::kSum, {1}}, {4096 * 17, 256});
  expect_tasks(PoolSpec{.kind = PoolKind::kAverage,
                        .layout = PoolLayout::kChannelsLast,
                        .window = {11, 11}},
               {1, 128, 128, 64});
}

}  // namespace
}  // namespace tensord::test
