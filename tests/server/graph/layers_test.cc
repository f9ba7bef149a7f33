// What the planner makes of convolutions and products.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gmock/gmock.h"
#include "kernels/conv/conv.h"
#include "kernels/copy/concat.h"
#include "kernels/copy/view.h"
#include "kernels/matmul/matmul.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/resize/resize.h"
#include "kernels/softmax/softmax.h"
#include "kernels/transpose/transpose.h"
#include "tests/server/graph/graphs.h"

namespace tensord::test {
namespace {

// Builds networks as a reader of channels-first files does. Weights are inputs,
// so each layer has a stage that packs them.
class Network {
 public:
  explicit Network(Rng& rng) : rng_(rng) {}

  Value Input(Dims shape) { return g_.Input(DType::kFloat32, shape); }
  Dims Shape(Value x) { return g_.builder.type(x).shape; }
  Value Add(Operation operation, Values inputs) {
    return g_.Add(std::move(operation), std::move(inputs));
  }
  Value Map(ElementOp op, const Values& inputs) { return g_.Map(op, inputs); }

  Value Conv(Value x, int64_t window, int64_t outputs, int64_t groups = 1,
             int64_t stride = 1) {
    const Dims pads(2, window / 2);
    const Value filter = Input({window, window, Shape(x)[1] / groups, outputs});
    x = Add(TransposeSpec{{0, 2, 3, 1}}, {x});
    x = Add(ConvSpec{{stride, stride}, {1, 1}, pads, pads, groups},
            {x, filter});
    x = Add(TransposeSpec{{0, 3, 1, 2}}, {x});
    return Map(ElementOp::kAdd, {x, Input({outputs, 1, 1})});
  }

  Value Shuffle(Value x, int64_t groups) {
    const Dims shape = Shape(x);
    x = g_.Reshape(x,
                   {shape[0], groups, shape[1] / groups, shape[2], shape[3]});
    return g_.Reshape(Add(TransposeSpec{{0, 2, 1, 3, 4}}, {x}), shape);
  }

  // Treats the pixels as tokens.
  Value Dense(Value x, int64_t outputs) {
    const Dims shape = Shape(x);
    x = g_.Reshape(x, {shape[0], shape[1], shape[2] * shape[3]});
    x = Add(TransposeSpec{{0, 2, 1}}, {x});
    x = Add(MatMulSpec{}, {x, Input({shape[1], outputs})});
    x = Add(TransposeSpec{{0, 2, 1}}, {x});
    return g_.Reshape(x, {shape[0], outputs, shape[2], shape[3]});
  }

  // Any one of the steps that are found between convolutions.
  Value Step(Value x, Value other) {
    Dims shape = Shape(x);
    const int64_t channels = shape[1];
    const int64_t groups = std::gcd(channels, Uniform(rng_, 1, 6));
    const int64_t axis = Uniform(rng_, 0, 3);
    const auto few = [&] { return Uniform(rng_, 1, 3); };
    switch (Uniform(rng_, 0, 12)) {
      case 0:
      case 1:
        return Conv(x, few(), groups * few(), groups, Uniform(rng_, 1, 2));
      case 2:
        return Conv(x, few(), channels * Uniform(rng_, 1, 2), channels);
      case 3:
        return Shuffle(x, groups);
      case 4:
        return Dense(x, 2 * few());
      case 5:
        return Add(PadSpec{{few(), 0}, {0, few()}, {2, 3}}, {x});
      case 6:
        return Add(PoolSpec{PoolKind::kMax,
                            PoolLayout::kChannelsFirst,
                            {std::min(shape[2], few()), 1}},
                   {x});
      case 7:
        return Add(ReduceSpec{ReduceKind::kMean, {axis, axis % 3 + 1}, true},
                   {x});
      case 8:
        shape[2] += few();
        return Add(ResizeSpec{shape}, {x});
      case 9:
        return Add(ConcatSpec{axis}, {x, Shape(other) == shape ? other : x});
      case 10: {
        ViewSpec half{shape, DenseStrides(shape)};
        half.shape[axis] = CeilDiv(shape[axis], 2);
        half.offset = shape[axis] / 2 * half.strides[axis];
        return Add(half, {x});
      }
      default:
        if (Shape(other) != shape) {
          for (int64_t& length : shape) {
            length = OneOf<int64_t>(rng_, {1, length});
          }
          other = Input(shape);
        }
        return Map(OneOf(rng_, {ElementOp::kSub, ElementOp::kMul}), {other, x});
    }
  }

  // Also expects the results of the graph as it was built.
  Plan Planned(Values outputs) {
    const Graph graph = g_.Finish(std::move(outputs));
    const TestTensors inputs = RandomInputs(graph, rng_);
    Plan plan = PlanOf(graph, {Backend::kSimd});
    const TestTensors got = RunPlan(plan, inputs);
    const TestTensors want = RunAsItIs(graph, inputs);
    for (size_t i = 0; i < want.size(); ++i) {
      double largest = 1;
      for (const double x : want[i].values()) {
        largest = std::max(largest, std::abs(x));
      }
      EXPECT_TRUE(Close(got[i], want[i], 0, 1e-4 * largest));
    }
    return plan;
  }

 private:
  Rng& rng_;
  TestGraph g_;
};

std::vector<std::string> FamiliesButPacking(const Plan& plan) {
  std::vector<std::string> families = Families(plan);
  std::erase(families, "pack");
  return families;
}

TEST(Layers, AResidualBlockIsOneStageForEachConvolution) {
  Rng rng(1);
  Network net(rng);
  const Value x = net.Conv(net.Input({2, 3, 9, 9}), 3, 8);
  Value y = net.Map(ElementOp::kAbs, {net.Conv(x, 3, 8, 8)});
  y = net.Conv(net.Add(PadSpec{{1, 1}, {0, 0}, {2, 3}}, {y}), 1, 8);
  y = net.Conv(y, 3, 8);
  y = net.Map(ElementOp::kAdd, {y, net.Conv(y, 1, 8)});
  EXPECT_THAT(
      FamiliesButPacking(net.Planned({y})),
      ::testing::ElementsAre("transpose", "matmul", "depthwise", "matmul",
                             "matmul", "matmul", "transpose"));
}

TEST(Layers, PoolsAndJoinsLeaveTheChannelsLast) {
  Rng rng(2);
  Network net(rng);
  const Value x = net.Conv(net.Input({1, 3, 8, 8}), 3, 4);
  Value y = net.Add(
      PoolSpec{PoolKind::kMax, PoolLayout::kChannelsFirst, {2, 2}, {2, 2}},
      {x});
  y = net.Add(ResizeSpec{{1, 6, 8, 8}}, {net.Conv(y, 3, 6)});
  y = net.Dense(net.Conv(net.Add(ConcatSpec{1}, {x, y}), 3, 5), 7);
  y = net.Add(ReduceSpec{ReduceKind::kMean, {2, 3}}, {net.Conv(y, 1, 4)});
  EXPECT_EQ(std::ranges::count(Families(net.Planned({y})), "transpose"), 1);
}

TEST(Layers, RandomNetworksKeepTheirResults) {
  for (int seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    Network net(rng);
    const Value input = net.Input(
        {Uniform(rng, 1, 2), 2, Uniform(rng, 1, 5), Uniform(rng, 1, 5)});
    Values values = {net.Conv(input, 3, Uniform(rng, 1, 6))};
    const auto any = [&] { return values[Uniform(rng, 0, values.size() - 1)]; };
    for (int64_t left = Uniform(rng, 2, 6); left > 0; --left) {
      values.push_back(net.Step(values.back(), any()));
    }
    Values outputs = {values.back()};
    if (seed % 4 == 0) outputs.push_back(any());
    net.Planned(outputs);
  }
}

}  // namespace
}  // namespace tensord::test
