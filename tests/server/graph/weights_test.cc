// Constants: the rules that read them, and the store that folds them.

#include <algorithm>
#include <atomic>
#include <limits>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/copy/gather.h"
#include "kernels/copy/view.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/passes/simplify.h"
#include "server/graph/plan/weight_store.h"
#include "tests/server/graph/graphs.h"
#include "tests/server/graph/hooked.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ElementOp;
using ::testing::ElementsAre;

Constant RandomWeight(TensorType type) {
  Rng rng(1);
  const TestTensor elements = TestTensor::Random(type, rng);
  return Constant(type, [&](std::byte* out) {
    std::copy_n(elements.data(), type.bytes(), out);
  });
}

void ExpectSameBitsAsUnplanned(const Graph& graph, const Plan& plan) {
  Rng rng(2);
  const TestTensors inputs = RandomInputs(graph, rng);
  EXPECT_TRUE(SameBits(RunPlan(plan, inputs)[0], RunAsItIs(graph, inputs)[0]));
}

TEST(Simplify, DividesByMultiplyingOnlyWhereThatIsExact) {
  const double infinity = std::numeric_limits<double>::infinity();
  for (const auto& [divisor, exact] : {std::pair(256.0, true),
                                       {-0.125, true},
                                       {0x1p126, true},
                                       {255.0, false},
                                       {0x1p-130, false},
                                       {0.0, false},
                                       {infinity, false}}) {
    TestGraph g;
    const Value by = g.builder.AddConstant(*Constant::Of(divisor, kFloat32));
    const Graph graph = g.Finish({g.Map(kDiv, {g.Input(kFloat32, {99}), by})});
    const Graph simple = Simplify(graph);
    EXPECT_EQ(simple.nodes[0].operation.As<ElementwiseSpec>()->program[0].op,
              exact ? kMul : kDiv)
        << divisor;
    ExpectSameBitsAsUnplanned(graph, PlanOf(graph, {}));
  }
}

TEST(Simplify, SlicesAtAConstantIndexThatIsInRange) {
  for (const int64_t axis : {0, 1, -1}) {
    for (int64_t index = -4; index <= 3; ++index) {
      TestGraph g;
      const Value at = g.builder.AddConstant(Constant::Of({index}));
      const Graph graph =
          g.Finish({g.Add(GatherSpec{axis}, {g.Input(kInt16, {3, 3, 3}), at})});
      const bool in_range = -3 <= index && index < 3;
      const Plan plan = PlanOf(graph, {});
      EXPECT_EQ(plan.stages()[0].operation, in_range ? "view" : "gather");
      if (in_range) ExpectSameBitsAsUnplanned(graph, plan);
    }
  }
}

// x + transpose(float(weight) * 3), with `rows` copies of x's last two axes.
Graph Dequantizing(const Constant& weight, int64_t rows, const Hooks& hooks) {
  TestGraph g;
  const Value three = g.builder.AddConstant(*Constant::Of(3.0, kFloat32));
  Value w = g.Add(HookedSpec{&hooks}, {g.builder.AddWeight(weight)});
  w = g.Add(TransposeSpec{}, {g.Map(kMul, {g.Cast(w, kFloat32), three})});
  const Dims shape = g.builder.type(w).shape;
  const Value x = g.Input(kFloat32, {rows, shape[0], shape[1]});
  return g.Finish({g.Map(kAdd, {x, w})});
}

TEST(WeightStore, FoldsAnExpressionOnceForAllPlans) {
  for (const int64_t length : {40, 700}) {
    const Constant weight = RandomWeight({kInt8, {length, 50}});
    std::atomic<int> runs = 0;
    const Hooks hooks{.run = [&](ThreadPool&) { ++runs; }};
    WeightStore store;
    std::vector<std::jthread> planners;
    for (int64_t rows = 1; rows <= 4; ++rows) {
      planners.emplace_back([&, rows] {
        const Plan plan =
            PlanOf(Dequantizing(weight, rows, hooks), {.weights = &store});
        EXPECT_THAT(Families(plan), ElementsAre("elementwise"));
        EXPECT_LT(plan.footprint(), 4000);
      });
    }
    planners.clear();
    EXPECT_EQ(runs, 1);
    EXPECT_EQ(store.bytes(), length * 50 * 4);
    const Graph graph = Dequantizing(weight, 5, hooks);
    ExpectSameBitsAsUnplanned(graph, PlanOf(graph, {.weights = &store}));
  }
}

TEST(WeightStore, TellsApartWeightsAndTheConstantsBesideThem) {
  const Constant first = RandomWeight({kFloat32, {1000}});
  const Constant second({kFloat32, {1000}}, [](std::byte* out) {
    std::fill_n(out, 4000, std::byte{1});
  });
  WeightStore store;
  for (const Constant& weight : {first, second}) {
    for (const double amount : {1.0, 2.0}) {
      TestGraph g;
      const Value k = g.builder.AddConstant(*Constant::Of(amount, kFloat32));
      const Value w = g.Map(kMul, {g.builder.AddWeight(weight), k});
      // Read twice, so it is an expression by itself.
      const Graph graph =
          g.Finish({g.Map(kAdd, {g.Map(kNeg, {w}), g.Map(kMax, {w, k})})});
      ExpectSameBitsAsUnplanned(graph, PlanOf(graph, {.weights = &store}));
    }
  }
}

TEST(WeightStore, IsBoundedWhenEachGraphHasItsOwnExpression) {
  constexpr int64_t kLength = 1 << 19;
  const Constant weight = RandomWeight({kUint8, {kLength}});
  WeightStore store;
  MemoryBudget budget(kLength * 3 / 2);
  int64_t footprint = 0;
  for (int64_t cut = 1; cut <= 12; ++cut) {
    TestGraph g;
    const Graph graph = g.Finish({g.Add(ViewSpec{{kLength - cut}, {1}, cut},
                                        {g.builder.AddWeight(weight)})});
    const Plan plan = PlanOf(graph, {.weights = &store, .budget = &budget});
    ExpectSameBitsAsUnplanned(graph, plan);
    footprint = plan.footprint();
  }
  EXPECT_LE(store.bytes(), 8 * kLength + (1 << 20));
  EXPECT_GT(footprint, kLength - 12);
}

TEST(WeightStore, LeavesWhatDependsOnAShapeToThePlan) {
  TestGraph g;
  const Value w = g.builder.AddWeight(RandomWeight({kUint8, {50, 50}}));
  const Value turned = g.Add(TransposeSpec{}, {w});
  const Value x = g.Input(kUint8, {7});
  const Value length =
      g.builder.AddConstant(Constant::Of(g.builder.EvaluateType(x).shape));
  g.builder.set_context("the slice");
  const int64_t n = std::get<int64_t>((*g.builder.Evaluate(length))[0]);
  const Value y = g.Add(ViewSpec{{n}, {1}}, {turned});
  WeightStore store;
  const Plan plan = PlanOf(g.Finish({y}), {.weights = &store});
  ASSERT_EQ(plan.stages().size(), 1);
  EXPECT_EQ(plan.stages()[0].operation, "view");
  EXPECT_EQ(store.bytes(), 50 * 50);
}

TEST(WeightStore, LeavesToThePlanWhatWouldMultiplyAModelsSize) {
  TestGraph g;
  const Value w = g.builder.AddWeight(RandomWeight({kUint8, {2000}}));
  Value x = g.Input(kUint8, {2000});
  const Hooks none;
  for (int i = 0; i < 10; ++i) {
    x = g.Map(kMax, {x, g.Add(HookedSpec{&none, i}, {w})});
  }
  const Graph graph = g.Finish({x});
  WeightStore store;
  ExpectSameBitsAsUnplanned(graph, PlanOf(graph, {.weights = &store}));
  EXPECT_EQ(store.bytes(), 4 * 2000);
}

TEST(WeightStore, FoldsABroadcastWithinAnExpression) {
  TestGraph g;
  const Value w = g.builder.AddWeight(RandomWeight({kFloat32, {4000}}));
  const Value scales = g.builder.AddWeight(RandomWeight({kFloat32, {500}}));
  const Value repeated =
      g.Reshape(g.Add(ViewSpec{{500, 8}, {1, 0}}, {scales}), {4000});
  const Graph graph = g.Finish({g.Map(kMul, {w, repeated})});
  WeightStore store;
  const Plan plan = PlanOf(graph, {.weights = &store});
  EXPECT_THAT(Families(plan), ElementsAre("copy"));
  ExpectSameBitsAsUnplanned(graph, plan);
}

TEST(WeightStore, LeavesABroadcastToThePlan) {
  TestGraph g;
  const Value w = g.builder.AddWeight(RandomWeight({kUint8, {2000}}));
  WeightStore store;
  const Plan plan = PlanOf(g.Finish({g.Add(ViewSpec{{50, 2000}, {0, 1}}, {w})}),
                           {.weights = &store});
  EXPECT_EQ(plan.stages()[0].operation, "view");
  EXPECT_EQ(store.bytes(), 0);
}

TEST(WeightStore, FoldsAWeightThatIsOverTheLimitsOfARequest) {
  GraphBuilder builder({.max_tensor_bytes = 1000});
  const Value w = builder.AddWeight(RandomWeight({kFloat32, {300, 300}}));
  const Value turned = builder.Add(TransposeSpec{}, {w}).value();
  const Value index = *builder.AddInput({kInt64, {2}});
  const Value y = builder.Add(GatherSpec{}, {turned, index}).value();
  WeightStore store;
  MemoryBudget budget(100'000);
  EXPECT_THAT(MakePlan(std::move(builder).Finish({y}),
                       {.weights = &store, .budget = &budget}),
              IsOk());
  EXPECT_EQ(store.bytes(), 300 * 300 * 4);
}

}  // namespace
}  // namespace tensord::test
