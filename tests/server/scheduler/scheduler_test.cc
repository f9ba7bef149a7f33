#include "server/runtime/scheduler/scheduler.h"

#include <array>
#include <atomic>
#include <latch>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "tests/server/scheduler/fake_job.h"

namespace tensord {
namespace {

using test::FakeJob;
using test::MakeJobs;

// Counts how jobs ended.
struct Outcomes {
  FakeJob::Script Script(const Cancellation* cancellation = nullptr,
                         int64_t cost = 1 << 20) {
    return {cost, cancellation,
            [this](ThreadPool&, int size) {
              ++ran;
              batch_size = size;
            },
            [this](const absl::Status& why) {
              ++(absl::IsCancelled(why) ? cancelled : refused);
              EXPECT_TRUE(absl::IsCancelled(why) || absl::IsUnavailable(why));
            }};
  }

  std::atomic<int> ran = 0;
  std::atomic<int> cancelled = 0;
  std::atomic<int> refused = 0;
  std::atomic<int> batch_size = 0;
};

// A scheduler whose only worker is stuck until Finish().
class Stuck {
 public:
  explicit Stuck(const Scheduler::Options& options = {}) : scheduler_(options) {
    scheduler_->Submit(
        MakeJobs(1, {.cost = 1 << 30, .run = [this](ThreadPool&, int) {
                       started_.count_down();
                       released_.wait();
                     }}));
    started_.wait();
  }

  Scheduler* operator->() { return &*scheduler_; }

  void Finish() {
    released_.count_down();
    scheduler_.reset();
  }

 private:
  std::latch started_{1};
  std::latch released_{1};
  std::optional<Scheduler> scheduler_;
};

TEST(Scheduler, BatchesFormUnderLoad) {
  Outcomes outcomes;
  Stuck scheduler;
  for (int i = 0; i < 5; ++i) scheduler->Submit(MakeJobs(1, outcomes.Script()));
  EXPECT_EQ(scheduler->queued(), 5);
  scheduler.Finish();
  EXPECT_EQ(outcomes.ran, 5);
  EXPECT_EQ(outcomes.batch_size, 5);
}

TEST(Scheduler, AMergedBatchTakesTurnsAndOutlivesACancelledMember) {
  std::string order;
  Cancellation leaves;
  Stuck scheduler;
  for (const char name : {'a', 'b', 'c'}) {
    scheduler->Submit(
        MakeJobs(1, {.cost = 1 << 26,
                     .cancellation = name == 'b' ? &leaves : nullptr,
                     .run =
                         [&, name](ThreadPool&, int) {
                           order += name;
                           if (name == 'c') leaves.requested = true;
                         },
                     .abandon = [&](const absl::Status&) { order += '!'; },
                     .weights = {&order, 1 << 25},
                     .layers = 3}));
  }
  scheduler.Finish();
  EXPECT_EQ(order, "abca!cac");
}

TEST(Scheduler, ANetworkGivesWayBetweenLayersToMuchShorterJobs) {
  for (const int64_t cost : {1 << 26, 1 << 29}) {
    std::string order;
    std::latch started(1), queued(1);
    {
      Scheduler scheduler({});
      scheduler.Submit(MakeJobs(1, {.cost = 1 << 30,
                                    .run =
                                        [&](ThreadPool&, int) {
                                          if (order.empty())
                                            started.count_down();
                                          queued.wait();
                                          order += 'L';
                                        },
                                    .layers = 3}));
      started.wait();
      scheduler.Submit(MakeJobs(
          1, {.cost = cost, .run = [&](ThreadPool&, int) { order += 's'; }}));
      queued.count_down();
    }
    EXPECT_EQ(order, cost == 1 << 26 ? "LsLL" : "LLLs");
  }
}

TEST(Scheduler, RefusesExactlyWhatIsOverTheLimit) {
  for (const int together : {1, 13}) {
    Outcomes outcomes;
    Stuck scheduler({.max_queued = 10});
    for (int sent = 0; sent < 13; sent += together) {
      scheduler->Submit(MakeJobs(together, outcomes.Script()));
    }
    EXPECT_EQ(outcomes.refused, 3);
    scheduler.Finish();
    EXPECT_EQ(outcomes.ran, 10);
  }
}

TEST(Scheduler, CancelledJobsLeaveWhileWorkersAreBusy) {
  Outcomes outcomes;
  Cancellation call;
  Stuck scheduler({.max_queued = 100});
  scheduler->Submit(MakeJobs(100, outcomes.Script(&call)));
  scheduler->Cancel(call);
  scheduler->Submit(MakeJobs(1, outcomes.Script(&call)));
  EXPECT_EQ(outcomes.cancelled, 101);
  scheduler->Submit(MakeJobs(100, outcomes.Script()));
  scheduler.Finish();
  EXPECT_EQ(outcomes.ran, 100);
  EXPECT_EQ(outcomes.refused, 0);
}

TEST(Scheduler, AShortJobNeedsNoWorkerUnlessItIsPipelined) {
  for (const bool pipelined : {false, true}) {
    std::thread::id runner;
    const auto run = [&](ThreadPool&, int) {
      runner = std::this_thread::get_id();
    };
    Scheduler({}).Submit(MakeJobs(1, {.run = run}), pipelined);
    EXPECT_NE(runner, std::thread::id());
    EXPECT_EQ(runner != std::this_thread::get_id(), pipelined);
  }
}

TEST(Scheduler, TinyJobsNeedNoWorker) {
  Outcomes outcomes;
  Stuck scheduler;
  scheduler->Submit(MakeJobs(3, outcomes.Script(nullptr, /*cost=*/1024)));
  EXPECT_EQ(outcomes.ran, 3);
  // Many would keep the caller from its own work for too long.
  scheduler->Submit(MakeJobs(1000, outcomes.Script(nullptr, /*cost=*/1024)));
  EXPECT_EQ(outcomes.ran, 3);
  scheduler.Finish();
}

TEST(Scheduler, IsStalledOnlyWhileEveryWorkerIsBusy) {
  Stuck one;
  EXPECT_GT(one->stalled_for(), Clock::duration::zero());
  one.Finish();
  Stuck two({.threads = 2});
  EXPECT_EQ(two->stalled_for(), Clock::duration::zero());
  two.Finish();
}

TEST(Scheduler, IdleWorkersShareALargeJob) {
  std::latch all_at_once(3);
  std::array<int, 3> runs_on_thread = {};
  const auto run = [&](ThreadPool& pool, int) {
    pool.ParallelFor(3, [&](int64_t, int thread) {
      ++runs_on_thread[thread];
      all_at_once.arrive_and_wait();
    });
  };
  {
    Scheduler scheduler({.threads = 3});
    scheduler.Submit(MakeJobs(1, {.cost = 1 << 30, .run = run}));
    all_at_once.wait();
  }
  EXPECT_THAT(runs_on_thread, testing::Each(1));
}

TEST(Scheduler, EveryJobEndsOnceWhateverRacesWithIt) {
  constexpr int kCallers = 4;
  constexpr int kCalls = 500;
  constexpr int kJobs = 3;
  std::vector<Cancellation> calls(kCallers * kCalls);
  std::vector<std::atomic<int>> endings(calls.size());
  const auto call = [&](Scheduler& scheduler, int index) {
    std::mt19937 random(index);
    const auto run = [&endings, index](ThreadPool& pool, int) {
      std::array<int, 16> visits = {};
      pool.ParallelFor(visits.size(), [&](int64_t i, int) { ++visits[i]; });
      EXPECT_THAT(visits, testing::Each(1));
      ++endings[index];
    };
    scheduler.Submit(MakeJobs(
        kJobs, {int64_t{1} << random() % 24, &calls[index], run,
                [&endings, index](const absl::Status&) { ++endings[index]; }}));
    if (random() % 2) std::this_thread::yield();
    if (random() % 2) scheduler.Cancel(calls[index]);
  };
  {
    Scheduler scheduler({.threads = 3, .max_queued = 64});
    std::array<std::jthread, kCallers> callers;
    for (int caller = 0; caller < kCallers; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        for (int i = 0; i < kCalls; ++i) call(scheduler, caller * kCalls + i);
      });
    }
  }
  for (const std::atomic<int>& count : endings) ASSERT_EQ(count, kJobs);
}

}  // namespace
}  // namespace tensord
