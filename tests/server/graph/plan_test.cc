#include "server/graph/plan/plan.h"

#include <atomic>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/gather.h"
#include "kernels/matmul/matmul.h"
#include "kernels/pad/pad.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/passes/workspace_layout.h"
#include "tests/server/graph/graphs.h"
#include "tests/server/graph/hooked.h"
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

// The product of a column and a row, times itself: 2 KiB in, and a long run.
absl::StatusOr<Graph> SquaredOuterProduct(DType dtype, const Limits& limits) {
  GraphBuilder builder(limits);
  const Value column = *builder.AddInput({dtype, {512, 1}});
  const Value outer =
      *builder.Add(MatMulSpec{}, {column, *builder.Reshape(column, {1, 512})});
  ABSL_ASSIGN_OR_RETURN(const Value square,
                        builder.Add(MatMulSpec{}, {outer, outer}));
  return std::move(builder).Finish({square});
}

TEST(Builder, CountsMultiplyAddsAsWork) {
  constexpr int64_t kUnits = 512 * 512 * 512 / 32;
  EXPECT_THAT(
      SquaredOuterProduct(kFloat32, {.max_work = kUnits}).status(),
      StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("--max-work")));
  EXPECT_TRUE(SquaredOuterProduct(kFloat32, {.max_work = 2 * kUnits}).ok());
  EXPECT_FALSE(SquaredOuterProduct(kFloat64, {.max_work = 40 * kUnits}).ok());
}

TEST(Builder, LeavesALongProductOfSmallConstantsToThePlan) {
  TestGraph g;
  const Value zeros = g.builder.AddConstant(
      Constant({kFloat32, {128, 128}},
               [](std::byte* out) { std::fill_n(out, 1 << 16, std::byte{}); }));
  EXPECT_EQ(g.Finish({g.Add(MatMulSpec{}, {zeros, zeros})}).nodes.size(), 1);
}

TEST(Plan, CostsTheTimeOfItsMultiplyAdds) {
  const Plan fast = PlanOf(*SquaredOuterProduct(kFloat32, {}), {});
  const Plan slow = PlanOf(*SquaredOuterProduct(kFloat64, {}), {});
  EXPECT_GT(fast.cost(), 512 * 512 * 512 / 2);
  EXPECT_GT(slow.cost(), 40 * fast.cost());
}

TEST(Plan, ReshapesWithoutAStage) {
  TestGraph g;
  const Value x = g.Reshape(g.Input(kInt32, {2, 2}), {4});
  const Plan plan = PlanOf(g.Finish({g.Reshape(g.Map(kNeg, {x}), {4, 1})}), {});
  EXPECT_THAT(Families(plan), ElementsAre("elementwise"));
  EXPECT_EQ(plan.outputs()[0], (TensorType{kInt32, {4, 1}}));
}

TEST(Plan, CopiesToOutputsThatShareAValue) {
  TestGraph g;
  const Value x = g.Input(kInt32, {2});
  const Value y = g.Map(kNeg, {x});
  const Plan plan = PlanOf(g.Finish({y, x, y}), {});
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
  const Plan plan = PlanOf(g.Finish({x}), {Backend::kReference});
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
    const Plan plan =
        PlanOf(g.Finish({g.Input(kUint8, {bytes})}), {.threads = 2});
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
  const Plan plan = PlanOf(g.Finish({g.Add(GatherSpec{}, {data, index})}), {});
  const TestTensor five = TestTensor::Of({kInt64, {1}}, {5});
  const TestTensor out(plan.outputs()[0]);
  EXPECT_THAT(
      plan.Run(
          {{five.data(), five.data()}, {out.data()}, nullptr, SerialPool()}),
      StatusIs(absl::StatusCode::kInvalidArgument,
               ::testing::StartsWith("node 7: ")));
}

TEST(Graph, PrintsItself) {
  TestGraph g;
  const Value x = g.Add(TransposeSpec{{1, 0}}, {g.Input(kInt64, {2, 3})});
  const Value one = g.builder.AddConstant(Constant::Of({1}));
  const Value y = g.Add(GatherSpec{}, {x, one});
  EXPECT_EQ(ToString(g.Finish({y, x})),
            "%0 = input : INT64[2, 3]\n"
            "%1 = transpose perm=[1, 0] (%0) : INT64[3, 2]\n"
            "%2 = constant 0x0100000000000000 : INT64[1]\n"
            "%3 = gather axis=0 batch_dims=0 (%1, %2) : INT64[2]\n"
            "return %3, %1\n");
}

TEST(Plan, KnowsTheNodesOfEachStage) {
  TestGraph g;
  Value x = g.Input(kInt32, {2, 3, 4});
  for (const char* name : {"first", "second"}) {
    g.builder.set_context(name);
    x = g.Add(TransposeSpec{{1, 2, 0}}, {x});
  }
  for (const char* name : {"third", "fourth"}) {
    g.builder.set_context(name);
    x = g.Map(kNeg, {x});
  }
  const Plan plan = PlanOf(g.Finish({x}), {});
  ASSERT_EQ(plan.stages().size(), 2);
  EXPECT_THAT(plan.stages()[0].contexts, ElementsAre("first", "second"));
  EXPECT_THAT(plan.stages()[1].contexts, ElementsAre("third", "fourth"));
}

TEST(Plan, SharesKernelsOnlyBetweenEqualStages) {
  KernelCache kernels;
  const auto plan_for = [&](Dims shape, Dims perm) {
    TestGraph g;
    const Value x = g.Input(kUint8, std::move(shape));
    return PlanOf(g.Finish({g.Add(TransposeSpec{std::move(perm)}, {x})}),
                  {.kernels = &kernels});
  };
  const Plan first = plan_for({3, 3, 3}, {1, 2, 0});
  const Kernel* kernel = first.stages()[0].kernel.get();
  EXPECT_EQ(plan_for({3, 3, 3}, {1, 2, 0}).stages()[0].kernel.get(), kernel);
  EXPECT_NE(plan_for({3, 3, 3}, {2, 0, 1}).stages()[0].kernel.get(), kernel);
  EXPECT_NE(plan_for({3, 3, 4}, {1, 2, 0}).stages()[0].kernel.get(), kernel);
}

// A chain of three hooked stages.
Graph HookedChain(const Hooks& hooks, int64_t table_bytes = 0) {
  TestGraph g;
  Value x = g.Input(kUint8, {1});
  for (int i = 0; i < 3; ++i)
    x = g.Add(HookedSpec{&hooks, i, table_bytes}, {x});
  return g.Finish({x});
}

TEST(Plan, StartsNoStageOnceItIsStopped) {
  std::atomic<bool> stop = false;
  int runs = 0;
  const Hooks hooks{.run = [&](ThreadPool& pool) {
    stop = ++runs == 2;
    EXPECT_EQ(pool.stop_requested(), stop);
  }};
  const Plan plan = PlanOf(HookedChain(hooks), {});
  StoppablePool pool(SerialPool(), stop);
  const TestTensor in(plan.inputs()[0]), out(plan.outputs()[0]),
      workspace({kUint8, {plan.workspace_bytes()}});
  EXPECT_THAT(plan.Run({{in.data()}, {out.data()}, workspace.data(), pool}),
              StatusIs(absl::StatusCode::kCancelled, ::testing::_));
  EXPECT_EQ(runs, 2);
}

TEST(Planner, MakesNoKernelOnceItIsStopped) {
  std::atomic<bool> stop = false;
  int made = 0;
  const Hooks hooks{.make = [&] { stop = ++made == 2; }};
  StoppablePool pool(SerialPool(), stop);
  EXPECT_THAT(MakePlan(HookedChain(hooks), {.pool = &pool}),
              StatusIs(absl::StatusCode::kCancelled, ::testing::_));
  EXPECT_EQ(made, 2);
}

TEST(Planner, ReservesTablesBeforeItMakesThem) {
  MemoryBudget budget(25 << 20);
  int made = 0;
  const Hooks hooks{.make = [&] {
    EXPECT_GE(budget.reserved(), (++made * 10 << 20) - (1 << 20));
  }};
  EXPECT_THAT(MakePlan(HookedChain(hooks, 10 << 20), {.budget = &budget}),
              StatusIs(absl::StatusCode::kResourceExhausted,
                       HasSubstr("--memory-budget")));
  EXPECT_EQ(made, 2);
  EXPECT_EQ(budget.reserved(), 0);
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

}  // namespace
}  // namespace tensord::test
