#include "server/graph/plan/plan.h"

#include <future>
#include <memory>
#include <thread>

#include "kernels/copy/gather.h"
#include "kernels/pad/pad.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/workspace_layout.h"
#include "server/runtime/plan_cache.h"
#include "tests/server/graph/graphs.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ElementOp;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Builder, EvaluatesSmallOperationsOnConstants) {
  TestGraph g;
  const Value list = g.builder.AddConstant(Constant::Of({2, 3}));
  const Graph graph = g.Finish({g.Map(kMul, {list, list})});
  EXPECT_TRUE(graph.nodes.empty());
  EXPECT_THAT(RunAsItIs(graph, {})[0].values(), ElementsAre(4, 9));
}

TEST(Builder, NamesTheLimitThatIsPassed) {
  GraphBuilder builder({.max_tensor_bytes = 100, .max_work = 150});
  const Value x = *builder.AddInput({kUint8, {100}});
  EXPECT_THAT(builder.Add(PadSpec{{1}}, {x}),
              StatusIs(absl::StatusCode::kResourceExhausted,
                       HasSubstr("101 bytes, over the limit of 100")));
  EXPECT_THAT(builder.Add(TransposeSpec{}, {x}), IsOk());
  EXPECT_THAT(
      builder.Add(TransposeSpec{}, {x}),
      StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("200 units")));
}

TEST(Plan, ReshapesWithoutAStage) {
  TestGraph g;
  const Value x = g.Reshape(g.Input(kInt32, {2, 2}), {4});
  const Plan plan(g.Finish({g.Reshape(g.Map(kNeg, {x}), {4, 1})}), {});
  EXPECT_THAT(Families(plan), ElementsAre("elementwise"));
  EXPECT_EQ(plan.outputs()[0], (TensorType{kInt32, {4, 1}}));
}

TEST(Plan, CopiesToOutputsThatShareAValue) {
  TestGraph g;
  const Value x = g.Input(kInt32, {2});
  const Value y = g.Map(kNeg, {x});
  const Plan plan(g.Finish({y, x, y}), {});
  const TestTensors got =
      RunPlan(plan, {TestTensor::Of({kInt32, {2}}, {1, 2})});
  EXPECT_THAT(got[0].values(), ElementsAre(-1, -2));
  EXPECT_THAT(got[1].values(), ElementsAre(1, 2));
  EXPECT_THAT(got[2].values(), ElementsAre(-1, -2));
}

TEST(Plan, ReusesTheWorkspaceAlongAChain) {
  TestGraph g;
  Value x = g.Input(kUint8, {32, 32});
  for (int i = 0; i < 20; ++i) x = g.Add(TransposeSpec{}, {x});
  const Plan plan(g.Finish({x}), {Backend::kReference});
  EXPECT_EQ(plan.stages().size(), 20);
  EXPECT_EQ(plan.workspace_bytes(), 2 * 32 * 32);
}

TEST(Plan, SplitsOnlyStagesThatRepayAHelper) {
  class CountingPool final : public ThreadPool {
   public:
    int size() const override { return 2; }
    void ParallelFor(int64_t count, Task task) override {
      tasks += count;
      SerialPool().ParallelFor(count, task);
    }
    int64_t tasks = 0;
  };
  const auto shared_tasks = [](int64_t bytes) {
    TestGraph g;
    const Plan plan(g.Finish({g.Input(kUint8, {bytes})}), {.threads = 2});
    const TestTensor in(plan.inputs()[0]), out(plan.outputs()[0]);
    CountingPool pool;
    EXPECT_THAT(plan.Run({{in.data()}, {out.data()}, nullptr, pool}), IsOk());
    return pool.tasks;
  };
  // A copy moves twice its size.
  EXPECT_EQ(shared_tasks(kTaskBytes), 0);
  EXPECT_EQ(shared_tasks(2 * kTaskBytes), 4);
}

TEST(Plan, SaysWhichNodeRefusedTheElements) {
  TestGraph g;
  const Value data = g.Input(kInt64, {1}), index = g.Input(kInt64, {1});
  g.builder.set_context("node 7: ");
  const Plan plan(g.Finish({g.Add(GatherSpec{}, {data, index})}), {});
  const TestTensor five = TestTensor::Of({kInt64, {1}}, {5});
  const TestTensor out(plan.outputs()[0]);
  EXPECT_THAT(
      plan.Run(
          {{five.data(), five.data()}, {out.data()}, nullptr, SerialPool()}),
      StatusIs(absl::StatusCode::kInvalidArgument,
               ::testing::StartsWith("node 7: ")));
}

TEST(WorkspaceLayout, JoinsFreedNeighbours) {
  WorkspaceLayout layout;
  const int64_t a = layout.Allocate(1), b = layout.Allocate(65);
  EXPECT_EQ(layout.Allocate(64), 192);
  layout.Free(a, 1);
  layout.Free(b, 65);
  EXPECT_EQ(layout.Allocate(192), 0);
  EXPECT_EQ(layout.size(), 256);
}

std::shared_ptr<const Plan> PlanOf(Operation operation = TransposeSpec{}) {
  TestGraph g;
  const Value x = g.Input(kUint8, {2, 2});
  return std::make_shared<Plan>(g.Finish({g.Add(std::move(operation), {x})}),
                                KernelOptions());
}

TEST(PlanCache, DropsThePlanThatWasUsedLongestAgo) {
  PlanCache cache({.max_plans = 2});
  const auto plan = PlanOf();
  cache.Insert("a", plan);
  cache.Insert("b", plan);
  EXPECT_EQ(cache.Find("a"), plan);
  cache.Insert("c", plan);
  EXPECT_EQ(cache.Find("b"), nullptr);
  EXPECT_EQ(cache.Find("a"), plan);
  EXPECT_THAT(cache.stats(),
              ::testing::FieldsAre(2, 1, 2, 2 * (plan->footprint() + 1)));
}

TEST(PlanCache, CountsKeysAndPlansAgainstItsBytes) {
  const auto plan = PlanOf();
  const int64_t room = 3 * (plan->footprint() + 100);
  PlanCache cache({.max_bytes = room});
  for (char c = 'a'; c <= 'z'; ++c) cache.Insert(std::string(100, c), plan);
  cache.Insert(std::string(room, '!'), plan);
  EXPECT_EQ(cache.stats().plans, 3);
  EXPECT_EQ(cache.stats().bytes, room);
  EXPECT_EQ(cache.Find(std::string(100, 'x')), plan);
}

TEST(PlanCache, ErasesByPrefix) {
  PlanCache cache;
  for (const char* key : {"a/1", "b/1", "a/2"}) cache.Insert(key, PlanOf());
  cache.Erase("a/");
  EXPECT_EQ(cache.stats().plans, 1);
  EXPECT_NE(cache.Find("b/1"), nullptr);
}

// Takes until `finish` to plan.
struct SlowSpec {
  static constexpr std::string_view kName = "slow";
  std::promise<void>* started;
  std::shared_future<void> finish;
};

absl::StatusOr<InferredTypes> InferTypes(const SlowSpec&, TensorTypes inputs) {
  return InferredTypes{{inputs[0]}};
}

Attributes AttributesOf(const SlowSpec&) { return {}; }

KernelPtr MakeKernel(const SlowSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  spec.started->set_value();
  spec.finish.wait();
  return MakeKernel(AliasSpec{inputs[0]}, inputs, options);
}

TEST(PlanCache, ASlowPlanDelaysNobodyElse) {
  PlanCache cache;
  std::promise<void> started, finish;
  std::thread slow([&] {
    EXPECT_EQ(cache.Find("key"), nullptr);
    cache.Insert("key", PlanOf(SlowSpec{&started, finish.get_future()}));
  });
  started.get_future().wait();
  EXPECT_EQ(cache.Find("key"), nullptr);
  const auto quick = PlanOf();
  cache.Insert("key", quick);
  finish.set_value();
  slow.join();
  EXPECT_EQ(cache.Find("key"), quick);
  EXPECT_EQ(cache.stats().plans, 1);
}

}  // namespace
}  // namespace tensord::test
