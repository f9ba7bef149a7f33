#include "server/graph/passes/fuse.h"

#include <cmath>

#include "gmock/gmock.h"
#include "kernels/copy/view.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/resize/resize.h"
#include "kernels/transpose/transpose.h"
#include "tests/server/graph/graphs.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ElementOp;
using ::testing::ElementsAre;

// Also expects that fusing has kept the result.
Plan Fused(const Graph& graph, double atol = 0) {
  Rng rng(1);
  const TestTensors inputs = RandomInputs(graph, rng);
  Plan plan = PlanOf(graph, {Backend::kSimd});
  const TestTensors got = RunPlan(plan, inputs);
  const TestTensors want = RunAsItIs(graph, inputs);
  for (size_t i = 0; i < want.size(); ++i) {
    EXPECT_TRUE(Close(got[i], want[i], 0, atol));
  }
  return plan;
}

Graph Chain(const TensorType& input, const std::vector<Operation>& steps) {
  TestGraph g;
  Value x = *g.builder.AddInput(input);
  for (const Operation& step : steps) x = g.Add(step, {x});
  return g.Finish({x});
}

TEST(Fuse, MergesTransposes) {
  const TransposeSpec turn{{1, -1, 0}};
  const TensorType type{kInt16, {2, 3, 4}};
  EXPECT_THAT(Families(Fused(Chain(type, {turn, turn}))),
              ElementsAre("transpose"));
  EXPECT_THAT(Families(Fused(Chain(type, {turn, turn, turn}))),
              ElementsAre("copy"));
}

TEST(Fuse, DropsNoOps) {
  const Graph graph =
      Chain({kInt16, {1, 3, 4}},
            {PadSpec{}, TransposeSpec{{1, 0, 2}}, PadSpec{{0, 0, 1}},
             ViewSpec{{15}, {1}}, ElementwiseSpec{{{kCast, {0}, kInt16}}}});
  EXPECT_THAT(Families(Fused(graph)), ElementsAre("pad"));
  EXPECT_EQ(PlanOf(graph, {Backend::kReference}).stages().size(), 5);
}

TEST(Fuse, KeepsAPadThatShifts) {
  EXPECT_THAT(Families(Fused(Chain({kInt16, {4}}, {PadSpec{{1}, {-1}}}))),
              ElementsAre("pad"));
}

TEST(Fuse, FoldsAPadIntoAPoolOnlyWhereThatIsExact) {
  using enum PoolKind;
  using enum PadMode;
  const auto pad = [](Scalar value, PadMode mode = kConstant, int64_t n = 1) {
    return PadSpec{{n}, {1}, {2}, mode, value};
  };
  const auto pool = [](PoolKind kind, int64_t own_pad = 0, int64_t gap = 1) {
    return PoolSpec{.kind = kind,
                    .window = {3},
                    .dilations = {gap},
                    .pads_begin = {own_pad}};
  };
  const struct {
    DType dtype;
    PadSpec pad;
    PoolSpec pool;
    bool folds;
  } cases[] = {
      {kFloat32, pad(0.0), pool(kAverage), true},
      {kFloat32, pad(0.0), pool(kRms), true},
      {kFloat32, pad(0.0), pool(kLp, 1), true},
      {kFloat32, pad(-HUGE_VAL), pool(PoolKind::kMax, 1), true},
      {kFloat32, pad(0.0, kEdge), pool(PoolKind::kMax), true},
      {kUint8, pad(0.0), pool(PoolKind::kMax), true},
      {kInt64, pad(INT64_MIN), pool(PoolKind::kMax), true},
      {kInt64, pad(INT64_MIN + 1), pool(PoolKind::kMax), false},
      {kFloat32, pad(0.0), pool(PoolKind::kMax), false},
      {kFloat32, pad(0.0, kEdge), pool(PoolKind::kMax, 0, 2), false},
      {kFloat32, pad(0.5), pool(kAverage), false},
      {kFloat32, pad(0.0, kReflect), pool(kAverage), false},
      {kFloat32, pad(0.0), pool(kAverage, 1), false},
      {kFloat32, pad(0.0, kConstant, 3), pool(kAverage), false},
      {kFloat32, pad(0.0, kConstant, -1), pool(kAverage), false},
      {kFloat32, pad(-HUGE_VAL), pool(kArgMax), false},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(&c - cases);
    const Plan plan = Fused(Chain({c.dtype, {2, 3, 9}}, {c.pad, c.pool}), 1e-6);
    EXPECT_EQ(plan.stages().size(), c.folds ? 1 : 2);
  }
}

TEST(Fuse, ReducesWithoutTransposingFirst) {
  const Graph graph =
      Chain({kInt32, {4, 5, 6}},
            {TransposeSpec{{2, 0, 1}}, ReduceSpec{ReduceKind::kArgMax, {0}}});
  EXPECT_THAT(Families(Fused(graph)), ElementsAre("reduce"));
}

TEST(Fuse, JoinsBranchesIntoOneProgram) {
  TestGraph g;
  const Value x = g.Map(kNeg, {g.Input(kInt32, {9})});
  const Value y = g.Map(kMul, {g.Map(kAbs, {x}), g.Map(kAdd, {x, x})});
  EXPECT_THAT(Families(Fused(g.Finish({y}))), ElementsAre("elementwise"));
}

TEST(Fuse, CutsALongChainIntoTheFewestPrograms) {
  TestGraph g;
  Value x = g.Input(kInt32, {9});
  for (int i = 0; i < 4096; ++i) x = g.Map(kNeg, {x});
  EXPECT_EQ(Fused(g.Finish({x})).stages().size(),
            4096 / ElementwiseSpec::kMaxInstructions);
}

TEST(Fuse, RunsALetterboxInTiles) {
  TestGraph g;
  Value x = g.Input(kUint8, {1, 500, 700, 3});
  x = g.Cast(g.Add(TransposeSpec{{0, 3, 1, 2}}, {x}), kFloat32);
  x = g.Add(ResizeSpec{.shape = {1, 3, 229, 320}, .mode = ResizeMode::kLinear},
            {x});
  x = g.Add(PadSpec{{45}, {46}, {2}, PadMode::kConstant, 114.0}, {x});
  x = g.Map(kSub, {x, g.Input(kFloat32, {3, 1, 1})});
  const Plan plan = Fused(g.Finish({x}), 1e-3);
  EXPECT_THAT(Families(plan), ElementsAre("fused"));
  EXPECT_LT(plan.workspace_bytes(), plan.output_bytes() / 3);
}

TEST(Fuse, MasksAndReducesWithoutAFullSizeTemporary) {
  for (const ReduceKind kind : {ReduceKind::kSum, ReduceKind::kMax}) {
    TestGraph g;
    const Value tokens = g.Input(kFloat32, {16, 64, 384});
    Value mask = g.Input(kInt8, {16, 64});
    mask = g.Cast(g.Add(ViewSpec{{16, 64, 384}, {64, 1, 0}}, {mask}), kFloat32);
    const ReduceSpec reduce{kind, {1}};
    const Value total = g.Add(reduce, {g.Map(kMul, {tokens, mask})});
    const Plan plan = Fused(g.Finish({total, g.Add(reduce, {mask})}), 1e-2);
    EXPECT_LT(plan.workspace_bytes(), plan.input_bytes() / 6);
  }
}

Graph WeightedSum(const Dims& shape, bool weights_first = false) {
  TestGraph g;
  const Value values = g.Input(kFloat32, shape);
  const Value weights = g.Input(kFloat32, {shape[0], shape[1], 1});
  const Value product = g.Map(
      kMul, weights_first ? Values{weights, values} : Values{values, weights});
  return g.Finish({g.Add(ReduceSpec{ReduceKind::kSum, {1}}, {product})});
}

TEST(Fuse, WeighsAndSumsInOnePass) {
  for (const Dims& shape : {Dims{1, 2, 16}, {3, 7, 83}, {2, 301, 1100}}) {
    const Plan plan = Fused(WeightedSum(shape, shape[0] == 3), 1e-2);
    ASSERT_EQ(plan.stages().size(), 1);
    EXPECT_EQ(plan.stages()[0].implementation(), "simd:reduce:weighted_sum");
  }
}

TEST(Fuse, AWeightedSumIsAccurateAtAnyLengthAndSize) {
  const auto sum = [](const std::vector<float>& weights) {
    const Plan plan = PlanOf(WeightedSum({1, std::ssize(weights), 16}), {});
    const std::vector<float> ones(weights.size() * 16, 1);
    float sums[16];
    const std::byte* inputs[] = {
        reinterpret_cast<const std::byte*>(ones.data()),
        reinterpret_cast<const std::byte*>(weights.data())};
    std::byte* outputs[] = {reinterpret_cast<std::byte*>(sums)};
    EXPECT_TRUE(plan.Run({inputs, outputs, nullptr, SerialPool()}).ok());
    return sums[15];
  };
  EXPECT_NEAR(sum(std::vector(200'000, 0.1F)), 20'000, 0.2);
  EXPECT_EQ(sum({3e38F, 3e38F, -3e38F}), 3e38F);
}

TEST(Fuse, PlansHugeTensorsInBoundedSpace) {
  const Plan plan = PlanOf(
      Chain({kUint8, {16000, 16000}},
            {PadSpec{{1, 1}, {1, 1}}, ReduceSpec{ReduceKind::kMax, {1}}}),
      {});
  EXPECT_THAT(Families(plan), ElementsAre("fused"));
  EXPECT_LT(plan.workspace_bytes(), 1 << 20);
  EXPECT_LT(plan.footprint(), 1 << 20);
}

}  // namespace
}  // namespace tensord::test
