// The load generator's arithmetic, and its driver on lines that tests script.

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "client/cli/load/driver.h"
#include "client/cli/load/judge.h"
#include "client/cli/load/report.h"
#include "client/cpp/wire.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord::client::load {
namespace {

using absl::Microseconds;
using absl::Milliseconds;
using absl::Seconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Reply = absl::StatusOr<absl::Cord>;

// A request whose echo reads as its right answer.
Target EchoTarget(const std::string& elements, int group = 0,
                  double weight = 1) {
  const Tensor tensor =
      *Tensor::FromBytes({DType::kUint8, {std::ssize(elements)}}, elements);
  return {.group = group,
          .weight = weight,
          .message = *wire::Encode(wire::ToMessage(tensor, {})),
          .expected = {{"", tensor}}};
}

// Answers each message on a thread of its own.
class FakeLine final : public Line {
 public:
  explicit FakeLine(std::function<Reply(const absl::Cord&)> answer)
      : answer_(std::move(answer)) {}

  ~FakeLine() override { absl::MutexLock last_send_has_returned(mutex_); }

  void Send(const std::string&, const absl::Cord& message, Done done) override {
    absl::MutexLock lock(mutex_);
    threads_.emplace_back([this, message, done = std::move(done)]() mutable {
      done(answer_(message));
    });
  }

 private:
  const std::function<Reply(const absl::Cord&)> answer_;
  absl::Mutex mutex_;
  std::vector<std::jthread> threads_;
};

LevelResult DriveFake(
    const Workload& workload, const Level& level,
    std::function<Reply(const absl::Cord&)> answer,
    const std::function<bool(const Progress&)>& on_progress = [](auto&) {
      return true;
    }) {
  const std::unique_ptr<Line> line =
      std::make_unique<FakeLine>(std::move(answer));
  return Drive(workload, level, {&line, 1}, on_progress);
}

const Workload kEcho = {.names = {"a"}, .targets = {EchoTarget("abc")}};

TEST(Histogram, QuantilesAreNeverLowAndBarelyHigh) {
  Histogram odd, all;
  for (int i = 1; i <= 10000; ++i) (i % 2 ? odd : all).Add(Microseconds(i));
  all.Merge(odd);
  for (const auto& [name, fraction] : kQuantiles) {
    const absl::Duration exact = Microseconds(10000 * fraction);
    EXPECT_GE(all.Quantile(fraction), exact) << name;
    EXPECT_LT(all.Quantile(fraction), exact * 1.008) << name;
  }
}

TEST(Arrivals, PoissonGapsAreExponential) {
  Arrivals arrivals(1000, /*poisson=*/true);
  absl::Duration last;
  int longer_than_the_mean = 0;
  for (int i = 0; i < 10000; ++i) {
    const absl::Duration next = arrivals.Next();
    longer_than_the_mean += next - std::exchange(last, next) > Milliseconds(1);
  }
  EXPECT_NEAR(absl::ToDoubleSeconds(last), 10, 0.3);
  EXPECT_NEAR(longer_than_the_mean, 3679, 150);  // 1/e of them.
}

TEST(Judge, FindsOneWrongBitShapeOrTypeInABatch) {
  const Target target = EchoTarget("abc");
  v1::RunBatchResponse batch;
  for (int i = 0; i < 5; ++i) {
    ASSERT_TRUE(batch.add_responses()->ParseFromString(target.message));
  }
  batch.mutable_responses(1)->mutable_output()->set_data("abb");
  batch.mutable_responses(2)->mutable_output()->add_shape(1);
  batch.mutable_responses(3)->mutable_output()->set_dtype(v1::INT8);
  batch.mutable_responses(4)->mutable_error()->set_code(14);
  const std::vector<const Target*> sent(5, &target);
  Tally tally;
  for (const Outcome& outcome :
       Judge({.mode = Mode::kBatch}, sent, batch.SerializeAsCord())) {
    tally.Add(outcome, {});
  }
  EXPECT_EQ(tally.succeeded, 1);
  EXPECT_EQ(tally.wrong, 3);
  EXPECT_EQ(tally.errors[absl::StatusCode::kUnavailable].count, 1);
}

TEST(Drive, OpenLoopDropsWhatExceedsItsBound) {
  absl::Notification time_is_up;
  const LevelResult result = DriveFake(
      kEcho, {.concurrency = 3, .rate = 100, .duration = Milliseconds(500)},
      [&](const absl::Cord& message) {
        time_is_up.WaitForNotification();
        return message;
      },
      [&, dropped = 0](const Progress& progress) mutable {
        dropped += progress.recent.dropped;
        if (dropped >= 47 && !time_is_up.HasBeenNotified()) time_is_up.Notify();
        return true;
      });
  EXPECT_EQ(result.total.requests, 50);
  EXPECT_EQ(result.total.succeeded, 3);
  EXPECT_EQ(result.total.dropped, 47);
  EXPECT_GE(result.total.latency.Quantile(1), Milliseconds(490));
}

TEST(Drive, OpenLoopCountsLatencyFromWhenACallWasDue) {
  // Its first Send blocks, as a stalled generator would; answers are instant.
  struct StallingLine final : Line {
    void Send(const std::string&, const absl::Cord& message,
              Done done) override {
      absl::SleepFor(std::exchange(stall, {}));
      done(message);
    }
    absl::Duration stall = Milliseconds(500);
  };
  const std::unique_ptr<Line> line = std::make_unique<StallingLine>();
  const LevelResult result = Drive(kEcho, {.rate = 100, .duration = Seconds(1)},
                                   {&line, 1}, [](auto&) { return true; });
  EXPECT_GE(result.total.latency.Quantile(0.9), Milliseconds(390));
}

TEST(Drive, ClosedLoopDrawsByWeightAndStopsWhenTold) {
  const Workload mix = {
      .names = {"rare", "common"},
      .targets = {EchoTarget("a", 0, 1), EchoTarget("b", 1, 9)}};
  std::atomic<int> calls = 0, in_flight = 0;
  const LevelResult result = DriveFake(
      mix, {.concurrency = 4, .duration = absl::Hours(1)},
      [&](const absl::Cord& message) {
        EXPECT_LE(++in_flight, 4);
        absl::SleepFor(Milliseconds(2));
        ++calls, --in_flight;
        return message;
      },
      [&](const Progress&) { return calls < 400; });
  EXPECT_EQ(result.total.succeeded, calls);
  EXPECT_NEAR(result.by_name[0].requests, calls * 0.1, calls * 0.05);
}

TEST(Drive, AWrongAnswerCountsEvenInTheWarmUp) {
  std::atomic<int> calls = 0;
  const LevelResult result =
      DriveFake(kEcho,
                {.concurrency = 99,
                 .rate = 10,
                 .warmup = Milliseconds(250),
                 .duration = Milliseconds(200)},
                [&](const absl::Cord& message) {
                  return calls++ == 0 ? EchoTarget("abd").message : message;
                });
  EXPECT_EQ(result.total.requests, 3);
  EXPECT_THAT(FindFailures({result}, {.max_error_rate = 1}),
              ::testing::Contains("at rate 10/s, 1 answers were wrong"));
}

LevelResult OneErrorInTen() {
  LevelResult result = {.throughput = 9};
  for (int i = 1; i <= 9; ++i) result.total.Add({}, Milliseconds(i));
  result.total.Add({absl::UnavailableError("<script>\xFF")}, {});
  result.by_name = {result.total};
  return result;
}

TEST(Report, EachThresholdCanFail) {
  const auto failures = [](Thresholds thresholds) {
    thresholds.max_error_rate = 0.1;
    return FindFailures({OneErrorInTen()}, thresholds);
  };
  EXPECT_THAT(failures({.max_p50 = Milliseconds(6), .min_throughput = 9}),
              IsEmpty());
  EXPECT_THAT(failures({.max_p50 = Milliseconds(4),
                        .max_p99 = Milliseconds(8),
                        .max_p999 = Milliseconds(8),
                        .min_throughput = 10}),
              ElementsAre(HasSubstr("throughput is 9/s"), HasSubstr("p50 is 5"),
                          HasSubstr("p99 is 9"), HasSubstr("p99.9 is 9")));
  EXPECT_THAT(FindFailures({OneErrorInTen()}, {}),
              ElementsAre(HasSubstr("1 of 10 requests failed")));
}

TEST(Report, OthersTextStaysText) {
  const Report report = {.names = {"<script>"}, .levels = {OneErrorInTen()}};
  EXPECT_THAT(FormatHtmlReport(report), Not(HasSubstr("<script")));
  EXPECT_THAT(FormatHtmlReport(report), HasSubstr("&lt;script&gt;"));
  EXPECT_THAT(FormatJsonReport(report), HasSubstr("<script>\xEF\xBF\xBD"));
}

}  // namespace
}  // namespace tensord::client::load
