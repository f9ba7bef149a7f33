// Tasks on their way from a recipe to a result.

#include "server/runtime/executor.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "server/graph/ir/builder.h"
#include "tests/server/graph/hooked.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

constexpr int64_t kTensorBytes = 100'000;
constexpr std::byte kElement{7};

// One hooked stage.
class HookedRecipe final : public Recipe {
 public:
  HookedRecipe(std::string key, HookedSpec spec)
      : key_(std::move(key)), spec_(spec) {}

  std::string Key() const override { return key_; }
  absl::StatusOr<Graph> Build(const Limits& limits) const override {
    GraphBuilder builder(limits);
    const Value x = *builder.AddInput({DType::kUint8, {kTensorBytes}});
    const Value y = *builder.Add(spec_, {x});
    return std::move(builder).Finish({y});
  }

 private:
  std::string key_;
  HookedSpec spec_;
};

// The test's side of a task.
struct Client {
  absl::Status Wait() { return done.get_future().get(); }

  Cancellation cancellation;
  int64_t message_bytes = 0;
  std::promise<absl::Status> done;
};

class ClientTask final : public Task {
 public:
  explicit ClientTask(std::shared_ptr<Client> client)
      : client_(std::move(client)) {}

  Goal goal() const override { return Goal::kOutputs; }
  const Cancellation& cancellation() const override {
    return client_->cancellation;
  }
  int64_t message_bytes() const override { return client_->message_bytes; }
  SharedReservation& message_reservation() override { return message_; }
  absl::StatusOr<int64_t> Accept(TensorTypes, TensorTypes) override {
    return 0;
  }
  absl::Status ReadInputs(absl::Span<const Tensor> inputs) override {
    std::fill_n(inputs[0].data(), kTensorBytes, kElement);
    return absl::OkStatus();
  }
  void Finish(absl::StatusOr<Result> result) override {
    if (result.ok()) {
      EXPECT_EQ(result->outputs[0].data()[kTensorBytes - 1], kElement);
      result->outputs.clear();
    }
    client_->done.set_value(result.status());
  }

 private:
  std::shared_ptr<Client> client_;
  SharedReservation message_;
};

// Holds up whoever calls it, until it is opened.
struct Gate {
  void operator()() {
    if (++arrivals == 1) reached.count_down();
    open.wait();
  }

  std::atomic<int> arrivals = 0;
  std::latch reached{1};
  std::latch open{1};
};

class ExecutorTest : public ::testing::Test {
 protected:
  std::shared_ptr<Client> Start(const std::string& key, HookedSpec spec,
                                int64_t message_bytes = 0) {
    auto client = std::make_shared<Client>();
    client->message_bytes = message_bytes;
    Jobs jobs;
    executor_.plans().Await(std::make_shared<HookedRecipe>(key, spec),
                            std::make_unique<ClientTask>(client), jobs);
    executor_.Submit(std::move(jobs), /*pipelined=*/true);
    return client;
  }

  Gate gate_;
  const Hooks plain_;
  const Hooks slow_to_plan_{.make = std::ref(gate_)};
  const Hooks slow_to_run_{.run = [this](ThreadPool&) { gate_(); }};
  Metrics metrics_;
  Executor executor_{{.threads = 2, .memory_budget = 2'000'000}, metrics_};
};

TEST_F(ExecutorTest, ASlowPlanDelaysNobodyElse) {
  const auto slow = Start("slow", {&slow_to_plan_});
  gate_.reached.wait();
  // The first is planned meanwhile, and the second finds its plan.
  EXPECT_THAT(Start("quick", {&plain_})->Wait(), IsOk());
  EXPECT_THAT(Start("quick", {&plain_})->Wait(), IsOk());
  gate_.open.count_down();
  EXPECT_THAT(slow->Wait(), IsOk());
}

TEST_F(ExecutorTest, PlansOnceOnAWorkerHoweverManyWait) {
  std::thread::id planner;
  const Hooks hooks{.make = [&] {
    planner = std::this_thread::get_id();
    gate_();
  }};
  std::vector<std::shared_ptr<Client>> clients(5);
  for (auto& client : clients) client = Start("key", {&hooks});
  EXPECT_EQ(executor_.plans().waiting(), 5);
  gate_.open.count_down();
  for (const auto& client : clients) EXPECT_THAT(client->Wait(), IsOk());
  EXPECT_EQ(gate_.arrivals, 1);
  EXPECT_EQ(executor_.plans().stats().misses, 1);
  EXPECT_NE(planner, std::this_thread::get_id());
  EXPECT_EQ(executor_.budget().reserved(), 0);
}

TEST_F(ExecutorTest, AWaiterLeavesAtOnceAndTheOthersGetThePlan) {
  const auto first = Start("key", {&slow_to_plan_});
  const auto second = Start("key", {&slow_to_plan_});
  gate_.reached.wait();
  executor_.Cancel(first->cancellation);
  EXPECT_THAT(first->Wait(), StatusIs(StatusCode::kCancelled, ::testing::_));
  gate_.open.count_down();
  EXPECT_THAT(second->Wait(), IsOk());
}

TEST_F(ExecutorTest, ANewcomerDoesNotJoinADesertedPlan) {
  const auto first = Start("key", {&slow_to_plan_});
  gate_.reached.wait();
  executor_.Cancel(first->cancellation);
  EXPECT_THAT(Start("key", {&plain_})->Wait(), IsOk());
  gate_.open.count_down();
}

TEST_F(ExecutorTest, BoundsTheMessagesThatWaitForPlans) {
  const auto first =
      Start("key", {&slow_to_plan_}, /*message_bytes=*/1'200'000);
  EXPECT_THAT(Start("key", {&slow_to_plan_}, 1'200'000)->Wait(),
              StatusIs(StatusCode::kUnavailable, HasSubstr("try again")));
  gate_.open.count_down();
  EXPECT_THAT(first->Wait(), IsOk());
}

TEST_F(ExecutorTest, CountsAPlanOnceWhileItIsInUse) {
  constexpr int64_t kTables = 900'000;
  const HookedSpec spec{&slow_to_run_, 0, kTables};
  const auto first = Start("key", spec);
  gate_.reached.wait();
  const auto second = Start("key", spec);
  const int64_t beside_tensors =
      executor_.budget().reserved() - 4 * kTensorBytes;
  EXPECT_GE(beside_tensors, kTables);
  EXPECT_LT(beside_tensors, 2 * kTables);
  gate_.open.count_down();
  EXPECT_THAT(first->Wait(), IsOk());
  EXPECT_THAT(second->Wait(), IsOk());
  EXPECT_EQ(executor_.budget().reserved(), 0);
}

TEST_F(ExecutorTest, RefusesForGoodWhatCannotFitWithItsPlan) {
  for (const int64_t tables : {1'900'000, 3'000'000}) {
    EXPECT_THAT(
        Start(std::to_string(tables), {&plain_, 0, tables})->Wait(),
        StatusIs(StatusCode::kResourceExhausted, HasSubstr("--memory-budget")));
  }
}

TEST_F(ExecutorTest, ARunningKernelSeesItsCallerLeave) {
  const Hooks endless{.run = [this](ThreadPool& pool) {
    gate_.reached.count_down();
    while (!pool.stop_requested()) std::this_thread::yield();
  }};
  const auto client = Start("key", {&endless});
  gate_.reached.wait();
  executor_.Cancel(client->cancellation);
  EXPECT_THAT(client->Wait(), StatusIs(StatusCode::kCancelled, ::testing::_));
  EXPECT_EQ(executor_.budget().reserved(), 0);
}

}  // namespace
}  // namespace tensord::test
