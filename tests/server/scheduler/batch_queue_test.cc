#include "server/runtime/scheduler/batch_queue.h"

#include <chrono>
#include <vector>

#include "gmock/gmock.h"
#include "tests/server/scheduler/fake_job.h"

namespace tensord {
namespace {

using namespace std::chrono_literals;
using Costs = std::vector<int64_t>;

constexpr Clock::time_point kStart(1h);

void Push(BatchQueue& queue, const Costs& costs, Clock::time_point now = kStart,
          const Cancellation* cancellation = nullptr) {
  for (const int64_t cost : costs) {
    queue.Push(std::move(test::MakeJobs(1, {cost, cancellation})[0]), now);
  }
}

Costs Pop(BatchQueue& queue, int free_workers = 1,
          Clock::time_point now = kStart) {
  Costs costs;
  for (const auto& job : queue.Pop(free_workers, now).batch) {
    costs.push_back(job->cost());
  }
  return costs;
}

TEST(BatchQueue, NobodyWaitsByDefault) {
  BatchQueue queue({});
  EXPECT_EQ(queue.Pop(1, kStart).ask_again, Clock::time_point::max());
  Push(queue, {7});
  EXPECT_EQ(Pop(queue), Costs{7});
}

TEST(BatchQueue, OnlyAShortJobSkipsAndOnlyWhileAllIsQuiet) {
  BatchQueue queue({.max_skipping_cost = 100});
  EXPECT_TRUE(queue.MaySkip(100, 1, kStart));
  EXPECT_FALSE(queue.MaySkip(100, 1, kStart + 10us));
  EXPECT_FALSE(queue.MaySkip(101, 1, kStart + 1s));
  EXPECT_FALSE(queue.MaySkip(100, 0, kStart + 2s));
  Push(queue, {7});
  EXPECT_FALSE(queue.MaySkip(100, 1, kStart + 3s));
  Pop(queue);
  EXPECT_TRUE(queue.MaySkip(100, 1, kStart + 4s));
  EXPECT_FALSE(BatchQueue({.max_delay = 1ms}).MaySkip(100, 1, kStart));
}

TEST(BatchQueue, CapsBatchesByCount) {
  BatchQueue queue({.max_size = 2});
  Push(queue, {1, 2, 3});
  EXPECT_EQ(Pop(queue), (Costs{1, 2}));
  EXPECT_EQ(Pop(queue), Costs{3});
}

TEST(BatchQueue, MergesShortJobsOfOneModelUpToABudget) {
  constexpr int64_t kWeights = 40 << 20;
  const char models[2] = {};
  BatchQueue queue({});
  for (int i = 0; i < 20; ++i) {
    const test::FakeJob::Script script = {
        .cost = 3 * kWeights + i, .weights = {&models[i % 2], kWeights}};
    queue.Push(std::move(test::MakeJobs(1, script)[0]), kStart + i * 1us);
  }
  const auto odd = [](int64_t cost) { return cost % 2 == 1; };
  using ::testing::AllOf, ::testing::Each, ::testing::Not, ::testing::SizeIs,
      ::testing::Truly;
  EXPECT_THAT(Pop(queue), AllOf(SizeIs(7), Each(Not(Truly(odd)))));
  EXPECT_THAT(Pop(queue, /*free_workers=*/4),
              AllOf(SizeIs(4), Each(Truly(odd))));

  BatchQueue of_long_jobs({});
  for (auto& job : test::MakeJobs(
           2, {.cost = 5 * kWeights, .weights = {models, kWeights}})) {
    of_long_jobs.Push(std::move(job), kStart);
  }
  EXPECT_THAT(Pop(of_long_jobs), SizeIs(1));
}

TEST(BatchQueue, CapsBatchesByCost) {
  BatchQueue queue({.max_cost = 100});
  Push(queue, {40, 60, 61, 500});
  EXPECT_EQ(Pop(queue), (Costs{40, 60}));
  EXPECT_EQ(Pop(queue), Costs{61});
  EXPECT_EQ(Pop(queue), Costs{500});
}

TEST(BatchQueue, SpreadsOverFreeWorkers) {
  BatchQueue queue({});
  Push(queue, {1, 2, 3, 4, 5});
  EXPECT_EQ(Pop(queue, 3), (Costs{1, 2}));
  EXPECT_EQ(Pop(queue, 2), (Costs{3, 4}));
  EXPECT_EQ(Pop(queue, 1), Costs{5});
}

TEST(BatchQueue, ADelayCountsFromTheOldest) {
  BatchQueue queue({.max_delay = 10ms});
  Push(queue, {1});
  Push(queue, {2}, kStart + 6ms);
  EXPECT_EQ(queue.Pop(2, kStart + 9ms).ask_again, kStart + 10ms);
  EXPECT_EQ(Pop(queue, 2, kStart + 10ms), (Costs{1, 2}));
}

TEST(BatchQueue, AFullBatchDoesNotWait) {
  BatchQueue queue({.max_size = 2, .max_cost = 100, .max_delay = 10ms});
  Push(queue, {1, 2, 100});
  EXPECT_EQ(Pop(queue), (Costs{1, 2}));
  EXPECT_EQ(Pop(queue), Costs{100});
}

TEST(BatchQueue, StopsDelaying) {
  BatchQueue queue({.max_delay = 1h});
  Push(queue, {1});
  queue.StopDelaying();
  EXPECT_EQ(Pop(queue), Costs{1});
}

TEST(BatchQueue, SmallJobsOvertakeLargeOnesForABoundedTime) {
  BatchQueue queue({.max_size = 1});
  Push(queue, {50'000'000});
  Push(queue, {1}, kStart + 49ms);
  Push(queue, {2}, kStart + 51ms);
  for (const int64_t cost : {1, 50'000'000, 2}) {
    EXPECT_EQ(Pop(queue, 1, kStart + 1s), Costs{cost});
  }
}

TEST(BatchQueue, ALongJobIsOvertakenForAboutAsLongAsItRuns) {
  constexpr int64_t kHalfASecond = 10'000'000'000;
  BatchQueue queue({.max_size = 1});
  Push(queue, {kHalfASecond});
  Push(queue, {1}, kStart + 500ms);
  Push(queue, {2}, kStart + 1s);
  for (const int64_t cost : Costs{1, kHalfASecond, 2}) {
    EXPECT_EQ(Pop(queue, 1, kStart + 1s), Costs{cost});
  }
}

TEST(BatchQueue, RemovesOnlyTheCancelledCall) {
  BatchQueue queue({});
  const Cancellation call;
  Push(queue, {1, 3}, kStart, &call);
  Push(queue, {2});
  EXPECT_EQ(queue.Remove(call).size(), 2);
  EXPECT_EQ(Pop(queue), Costs{2});
}

}  // namespace
}  // namespace tensord
