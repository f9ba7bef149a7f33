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
#include "server/graph/passes/networks.h"
#include "tests/server/graph/graphs.h"

namespace tensord::test {
namespace {

// Builds networks as a reader of channels-first files does. Weights are inputs,
// so each layer has a stage that packs them.
class Network {
 public:
  explicit Network(Rng& rng) : rng_(rng) {}

  Value Input(const Dims& shape) { return g_.Input(DType::kFloat32, shape); }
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

  Value Number(double number) {
    return g_.builder.AddConstant(*Constant::Of(number, DType::kFloat32));
  }

  // A slice of one axis.
  Value Cut(Value x, int axis, int64_t begin, int64_t length) {
    ViewSpec view{Shape(x), DenseStrides(Shape(x))};
    view.shape[axis] = length;
    view.offset = begin * view.strides[axis];
    return Add(view, {x});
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
      case 10:
        return Cut(x, axis, shape[axis] / 2, CeilDiv(shape[axis], 2));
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

  Graph Built(Values outputs) { return g_.Finish(std::move(outputs)); }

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

TEST(Layers, ActivationsAreRecognisedOnlyWithTheRightConstants) {
  using enum ElementOp;
  for (const double error : {1.0, 1.01}) {
    Rng rng(3);
    Network net(rng);
    const auto with = [&](ElementOp op, Value x, double number) {
      return net.Map(op, {x, net.Number(number)});
    };
    const auto times = [&](Value a, Value b) { return net.Map(kMul, {a, b}); };
    const Value x = net.Input({5, 7});
    const Value erf =
        with(kAdd, net.Map(kErf, {with(kDiv, x, std::sqrt(2) * error)}), 1);
    const Value cubic =
        net.Map(kAdd, {x, with(kMul, with(kPow, x, 3), 0.044715 * error)});
    const Value tanh =
        with(kAdd, net.Map(kTanh, {with(kMul, cubic, 0.79788456)}), 1);
    const Value ramp = with(kMin, with(kMax, with(kAdd, x, 3 * error), 0), 6);
    const Value scaled = error == 1 ? x : with(kMul, x, error);
    const std::string text = ToString(PrepareNetwork(net.Built(
        {times(with(kMul, x, 0.5), erf), times(x, with(kMul, tanh, 0.5)),
         with(kDiv, times(ramp, x), 6), times(net.Map(kSigmoid, {scaled}), x),
         net.Add(MatMulSpec{}, {x, net.Input({7, 2})})})));
    for (const char* name : {"gelu(", "gelu_tanh(", "hard_swish(", "silu("}) {
      EXPECT_EQ(text.find(name) != std::string::npos, error == 1)
          << name << text;
    }
  }
}

TEST(Layers, AnEncoderLayerRunsOnlyForTheTokenThatIsRead) {
  using enum ElementOp;
  for (const int64_t batch : {1, 3}) {
    Rng rng(4);
    Network net(rng);
    const auto dense = [&](Value x) {
      return net.Add(MatMulSpec{}, {x, net.Input({8, 8})});
    };
    const auto mean = [&](Value x) {
      return net.Add(ReduceSpec{ReduceKind::kMean, {-1}, true}, {x});
    };
    Value x = net.Input({batch, 9, 8});
    Value y =
        net.Add(MatMulSpec{},
                {dense(x), net.Add(TransposeSpec{{0, 2, 1}}, {dense(x)})});
    y = net.Map(kAdd, {net.Map(kDiv, {y, net.Number(3)}), net.Input({9, 9})});
    y = net.Add(MatMulSpec{}, {net.Add(SoftmaxSpec{}, {y}), dense(x)});
    x = net.Map(kAdd, {x, dense(y)});
    x = net.Map(kSub, {x, mean(x)});
    y = net.Map(kAdd, {mean(net.Map(kMul, {x, x})), net.Number(1e-5)});
    x = net.Map(kMul,
                {net.Map(kDiv, {x, net.Map(kSqrt, {y})}), net.Input({8})});
    const Plan plan = net.Planned({net.Cut(x, 1, 4, 1)});
    std::vector<std::string> narrow;
    for (const Plan::Stage& stage : plan.stages()) {
      if (stage.result.shape == Dims{batch, 1, 8} &&
          stage.operation != "view") {
        narrow.emplace_back(stage.operation);
      }
    }
    EXPECT_THAT(narrow, ::testing::ElementsAre("linear", "attention", "linear",
                                               "layer_norm"));
  }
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
