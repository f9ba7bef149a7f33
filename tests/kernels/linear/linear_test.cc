#include "kernels/linear/linear.h"

#include <algorithm>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "kernels/matmul/matmul.h"
#include "kernels/matmul/pack.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

constexpr DType kFloat = DType::kFloat32;
using ::testing::StartsWith;

// Small integers, whose sums are exact in any order.
TestTensor Integers(const Dims& shape, Rng& rng) {
  TestTensor tensor({kFloat, shape});
  auto* values = reinterpret_cast<float*>(tensor.data());
  for (int64_t i = Product(shape); i-- > 0;) {
    values[i] = static_cast<float>(rng() % 9) - 4;
  }
  return tensor;
}

TestTensor Reshaped(const TestTensor& tensor, const Dims& shape) {
  return TestTensor::Of({tensor.type().dtype, shape}, tensor.values());
}

// Gives the layer no epilogue, or one that a sink, a loop or a chain can run.
void ExpectLayerAgrees(LinearSpec layer, const TestTensor& input,
                       const TestTensor& filter, const TestTensor& sums,
                       Rng& rng) {
  layer.filter = filter.type().shape;
  const int64_t columns = layer.filter.back();
  const int64_t rows = sums.type().elements() / columns;
  layer.shape = {rows, columns};
  TestTensors inputs = {input, filter};
  if (layer.method != LinearSpec::Method::kDepthwise) {
    const PackSpec pack{layer.conv.groups, 16 * Uniform(rng, 1, 4)};
    inputs[1] = RunKernel(pack, {filter})[0];
    EXPECT_TRUE(
        SameBits(RunKernel(UnpackSpec{layer.filter}, {inputs[1]})[0], filter));
  }
  TestTensor want = Reshaped(sums, layer.shape);
  const bool exact = layer.method != LinearSpec::Method::kWinograd;
  if (rng() % 4 > 0) {
    using enum ElementOp;
    layer.epilogue = OneOf<ElementwiseSpec>(
        rng,
        {{{{kAdd, {0, 1}}, {kAdd, {2, 6}}, {kMax, {7, 4}}, {kMin, {8, 5}}}},
         {{{kAdd, {1, 0}}, {kHardSwish, {6}}}},
         {{{kAdd, {0, 1}},
           {kAdd, {6, 2}},
           {kMul, {7, 3}},
           {kCast, {8}, exact ? DType::kInt8 : kFloat}}}});
    const TestTensors operands = {want,
                                  Integers({1, columns}, rng),
                                  Integers(layer.shape, rng),
                                  Integers({rows, 1}, rng),
                                  TestTensor::Of({kFloat, {1, 1}}, {-9}),
                                  TestTensor::Of({kFloat, {1, 1}}, {30})};
    want = RunKernel(layer.epilogue, operands)[0];
    inputs.insert(inputs.end(), operands.begin() + 1, operands.end());
  }
  ForEachImplementation([&](Backend backend) {
    const int threads = OneOf(rng, {1, 3});
    EXPECT_TRUE(Close(RunKernel(layer, inputs, {backend, threads})[0], want, 0,
                      exact ? 0 : 2e-3))
        << AttributesOf(layer).text() << " on " << ToString(input.type());
  });
}

void ExpectConvAgrees(const ConvSpec& conv, const Dims& input_shape,
                      const Dims& filter_shape, Rng& rng) {
  const TestTensor input = Integers(input_shape, rng);
  const TestTensor filter = Integers(filter_shape, rng);
  const TestTensor sums = RunKernel(conv, {input, filter})[0];
  ExpectLayerAgrees({.conv = conv}, input, filter, sums, rng);
  if (filter_shape.end()[-2] == 1 && filter_shape.back() == conv.groups) {
    ExpectLayerAgrees({LinearSpec::Method::kDepthwise, conv}, input, filter,
                      sums, rng);
  }
}

TEST(Conv, SlidesWithoutFlipping) {
  const TestTensor input = TestTensor::Of({kFloat, {1, 5, 1}}, {1, 2, 3, 4, 5});
  const TestTensor filter = TestTensor::Of({kFloat, {2, 1, 1}}, {1, 10});
  EXPECT_THAT(
      RunKernel(ConvSpec{{2}, {2}, {1}, {1}}, {input, filter})[0].values(),
      ::testing::ElementsAre(20, 42, 4));
}

TEST(Linear, RandomConvolutionsAgreeWithTheReference) {
  Rng rng(1);
  for (int done = 0; done < 250;) {
    const bool depthwise = rng() % 3 == 0;
    ConvSpec conv{.groups = depthwise ? Uniform(rng, 1, 90)
                                      : OneOf<int64_t>(rng, {1, 1, 2, 3})};
    Dims input = {Uniform(rng, 1, 2)}, filter;
    const int64_t axes = Uniform(rng, 1, 3);
    const bool pointwise = rng() % 5 == 0;
    for (int64_t axis = 0; axis < axes; ++axis) {
      input.push_back(Uniform(rng, 1, Dims{70, 12, 5}[axes - 1]));
      filter.push_back(pointwise ? 1 : Uniform(rng, 1, 5 - axes));
      conv.strides.push_back(pointwise ? 1 : OneOf(rng, {1, 1, 2, 3}));
      conv.dilations.push_back(OneOf(rng, {1, 1, 2, 3}));
      conv.pads_begin.push_back(pointwise ? 0 : OneOf(rng, {0, 1, 4}));
      conv.pads_end.push_back(pointwise ? 0 : OneOf(rng, {0, 1, 2}));
    }
    filter.push_back(depthwise ? 1 : Uniform(rng, 1, 9));
    input.push_back(filter.back() * conv.groups);
    filter.push_back(conv.groups * (depthwise ? 1 : Uniform(rng, 1, 35)));
    if (!InferTypes(conv, {{kFloat, input}, {kFloat, filter}}).ok()) continue;
    ExpectConvAgrees(conv, input, filter, rng);
    ++done;
  }
}

TEST(Linear, LayersOfManyTilesAgreeWithTheReference) {
  Rng rng(2);
  const ConvSpec same{{1, 1}, {1, 1}, {1, 1}, {1, 1}};
  ExpectConvAgrees(same, {1, 17, 19, 40}, {3, 3, 40, 203}, rng);
  ExpectConvAgrees(same, {2, 41, 37, 3}, {3, 3, 3, 21}, rng);
  ConvSpec grouped = same;
  grouped.groups = 2;
  ExpectConvAgrees(grouped, {1, 9, 9, 4}, {1, 2, 2, 1402}, rng);
  grouped.groups = 75;
  ExpectConvAgrees(grouped, {2, 13, 31, 75}, {3, 3, 1, 75}, rng);
}

TEST(Linear, SlidingDepthwiseWindowsAgreeWithTheReference) {
  Rng rng(9);
  for (int i = 0; i < 60; ++i) {
    const int64_t window = OneOf(rng, {3, 5, 7}),
                  channels = Uniform(rng, 1, 40);
    const Dims pads = {1, Uniform(rng, 0, window)};
    ExpectConvAgrees({{1, Uniform(rng, 1, 2)},
                      {1, OneOf(rng, {1, 1, 2})},
                      pads,
                      pads,
                      channels},
                     {1, 2, Uniform(rng, 13, 50), channels},
                     {2, window, 1, channels}, rng);
  }
}

TEST(Linear, WinogradAgreesWithTheReference) {
  Rng rng(10);
  for (int i = 0; i < 40; ++i) {
    const auto pads = [&] {
      return Dims{Uniform(rng, 0, 2), Uniform(rng, 0, 2)};
    };
    const ConvSpec conv{{1, 1}, {1, 1}, pads(), pads()};
    const bool large = i % 5 == 0;  // So that an image has several bands.
    const auto length = [&] {
      return large ? Uniform(rng, 33, 40) : Uniform(rng, 3, 14);
    };
    const int64_t channels = Uniform(rng, 1, large ? 3 : 20);
    const TestTensor input = Integers(
        {Uniform(rng, 1, large ? 2 : 7), length(), length(), channels}, rng);
    const TestTensor filter =
        Integers({3, 3, channels, Uniform(rng, 1, large ? 9 : 80)}, rng);
    ExpectLayerAgrees({LinearSpec::Method::kWinograd, conv}, input, filter,
                      RunKernel(conv, {input, filter})[0], rng);
  }
}

TEST(Linear, DenseLayersAgreeWithTheReference) {
  Rng rng(3);
  for (int i = 0; i < 100; ++i) {
    const auto length = [&] {
      return Uniform(rng, 1, OneOf<int64_t>(rng, {1, 8, 40, 130}));
    };
    const int64_t depth = i % 20 == 0 ? 2500 : length();
    const TestTensor a = Integers({length(), depth}, rng);
    const TestTensor b = Integers({depth, length()}, rng);
    ExpectLayerAgrees({}, a, b,
                      RunKernel(MatMulSpec{}, {a, b}, {Backend::kReference})[0],
                      rng);
  }
}

TestTensor Cast(const TestTensor& tensor, DType to) {
  return RunKernel(ElementwiseSpec{{{ElementOp::kCast, {0}, to}}}, {tensor})[0];
}

TEST(Linear, BytesAndIntegersGiveExactSums) {
  constexpr DType kInt = DType::kInt32;
  Rng rng(7);
  for (int i = 0; i < 80; ++i) {
    const int64_t groups = OneOf(rng, {1, 1, 3}), window = OneOf(rng, {1, 3});
    const Dims filter = {window, Uniform(rng, 1, 70),
                         groups * Uniform(rng, 1, 70)};
    const ConvSpec conv{{1}, {1}, {window / 2}, {0}, groups};
    const TestTensor x = TestTensor::Random(
        {DType::kUint8, {1, Uniform(rng, 2, 90), groups * filter[1]}}, rng);
    TestTensor w = TestTensor::Random({DType::kInt8, filter}, rng);
    // Weights of 7 bits have a loop of their own, which a larger one must not
    // get.
    for (int64_t at = i % 4; i % 2 == 0 && at < Product(filter); ++at) {
      w.Set(at, std::clamp(w.at(at), -64.0, 64.0));
    }
    const TestTensor want = RunKernel(conv, {Cast(x, kInt), Cast(w, kInt)})[0];
    const LinearSpec layer{
        .conv = conv, .filter = filter, .shape = want.type().shape};
    const PackSpec pack{groups, 16 * Uniform(rng, 1, 4)};
    const TestTensors bytes = {x, RunKernel(pack, {w})[0],
                               TestTensor::Of({DType::kUint8, {1, 1}}, {0})};
    const TestTensors wide = {Cast(x, kInt),
                              RunKernel(pack, {Cast(w, kInt)})[0]};
    EXPECT_TRUE(SameBits(RunKernel(UnpackSpec{filter}, {bytes[1]})[0], w));
    ForEachImplementation([&](Backend backend) {
      EXPECT_TRUE(SameBits(RunKernel(layer, bytes, {backend})[0], want));
      EXPECT_TRUE(SameBits(RunKernel(layer, wide, {backend})[0], want));
    });
  }
}

TEST(Linear, RandomEpiloguesGiveTheBitsOfTheirPrograms) {
  using enum ElementOp;
  Rng rng(8);
  const auto any_type = [&] {
    return OneOf(rng,
                 {kFloat, kFloat, DType::kInt32, DType::kUint8, DType::kInt8});
  };
  for (int done = 0; done < 1500 && !HasFailure();) {
    const int64_t rows = Uniform(rng, 1, 20), columns = Uniform(rng, 1, 40);
    const TestTensor a = Integers({rows, 2}, rng),
                     b = Integers({2, columns}, rng);
    TestTensors operands = {RunKernel(MatMulSpec{}, {a, b})[0]};
    TestTensors inputs = {a, RunKernel(PackSpec{}, {b})[0]};
    for (int i = 0; i < 4; ++i) {
      const Dims shape = {OneOf<int64_t>(rng, {1, rows}),
                          OneOf<int64_t>(rng, {1, columns})};
      operands.push_back(
          TestTensor::Random({any_type(), shape}, rng, -300, 300));
      if (operands.back().type().dtype == kFloat)
        operands.back().SprinkleSpecials(rng);
      inputs.push_back(operands.back());
    }
    LinearSpec layer{.filter = {2, columns}, .shape = {rows, columns}};
    std::vector<Instruction>& program = layer.epilogue.program;
    for (int64_t tries = Uniform(rng, 2, 30); tries > 0; --tries) {
      const int last = 4 + static_cast<int>(program.size());
      const auto any = [&] { return static_cast<int>(Uniform(rng, 0, last)); };
      program.push_back(
          rng() % 3 == 0
              ? Instruction{OneOf(rng, {kCast, kCast, kRound, kNeg, kSilu}),
                            {any()},
                            any_type()}
              : Instruction{
                    OneOf(rng, {kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu}),
                    {OneOf(rng, {last, any()}),
                     OneOf(rng, {last, any(), any()})}});
      if (!InferTypes(layer, TypesOf(inputs)).ok()) program.pop_back();
    }
    if (program.empty()) continue;
    ForEachImplementation([&](Backend backend) {
      EXPECT_TRUE(Close(RunKernel(layer, inputs, {backend})[0],
                        RunKernel(layer.epilogue, operands, {backend})[0], 0))
          << AttributesOf(layer).text();
    });
    ++done;
  }
}

TEST(Linear, QuantizingInAnEpilogueChangesNoBit) {
  using enum ElementOp;
  Rng rng(11);
  for (const DType bytes : {DType::kUint8, DType::kInt8}) {
    TestTensor a = TestTensor::Random({kFloat, {35, 1}}, rng, -9, 9);
    a.SprinkleSpecials(rng);
    const TestTensor b = Integers({1, 37}, rng);
    const LinearSpec layer{.filter = {1, 37},
                           .epilogue = {{{kDiv, {0, 1}},
                                         {kRound, {3}},
                                         {kAdd, {4, 2}},
                                         {kCast, {5}, bytes},
                                         {kCast, {6}},
                                         {kSub, {7, 2}},
                                         {kMul, {8, 1}}}},
                           .shape = {35, 37}};
    const TestTensor scale = TestTensor::Of({kFloat, {1, 1}}, {0.11});
    const TestTensor zero = TestTensor::Of({kFloat, {1, 1}}, {7});
    const TestTensor want = RunKernel(
        layer.epilogue, {RunKernel(MatMulSpec{}, {a, b})[0], scale, zero})[0];
    ForEachImplementation([&](Backend backend) {
      EXPECT_TRUE(SameBits(
          RunKernel(layer, {a, RunKernel(PackSpec{}, {b})[0], scale, zero},
                    {backend})[0],
          want));
    });
  }
}

TEST(Linear, ThreadsChangeNoBit) {
  Rng rng(4);
  const LinearSpec layer{.filter = {1300, 200}, .shape = {300, 200}};
  const TestTensor filter = TestTensor::Random({kFloat, layer.filter}, rng);
  const TestTensors inputs = {TestTensor::Random({kFloat, {300, 1300}}, rng),
                              RunKernel(PackSpec{}, {filter})[0]};
  EXPECT_TRUE(SameBits(RunKernel(layer, inputs, {.threads = 3})[0],
                       RunKernel(layer, inputs)[0]));
}

TEST(MatMul, BatchesBroadcastAndAgreeWithTheReference) {
  Rng rng(5);
  for (int i = 0; i < 100; ++i) {
    const auto length = [&] {
      return Uniform(rng, 1, OneOf<int64_t>(rng, {1, 8, 80}));
    };
    const int64_t depth = length() - (i % 10 == 0);
    Dims a = {length(), depth}, b = {depth, length()};
    for (int64_t axes = Uniform(rng, 0, 2); axes > 0; --axes) {
      const int64_t count = Uniform(rng, 1, 3);
      a.insert(a.begin(), OneOf<int64_t>(rng, {1, count}));
      b.insert(b.begin(), OneOf<int64_t>(rng, {1, count}));
    }
    if (i == 1) a = {2, 203, 301}, b = {301, 290};  // In unequal blocks.
    CompareWithReference(MatMulSpec{}, {Integers(a, rng), Integers(b, rng)},
                         [&](const TestTensor& got, const TestTensor& want) {
                           EXPECT_TRUE(Close(got, want, 0))
                               << ToString(a) << ToString(b);
                         });
  }
}

TEST(Linear, LargeProductsRunOnGeneratedCode) {
  // Without AVX2, oneDNN has no such code, and our own loop runs.
  const char* generated =
      hwy::SupportedTargets() & HWY_AVX2 ? "onednn:matmul:brg" : "simd:matmul";
  Rng rng(6);
  for (int i = 0; i < 40; ++i) {
    const int64_t rows = Uniform(rng, 257, 3000),
                  depth = Uniform(rng, 512, 3000);
    const int64_t columns = Uniform(rng, 2, 3000);
    const TensorType a{kFloat, {rows, depth}}, b{kFloat, {depth, columns}};
    const TensorType packed =
        InferTypes(PackSpec{1, PanelWidth(columns)}, {b})->outputs[0];
    const LinearSpec layer{.filter = b.shape, .shape = {rows, columns}};
    EXPECT_THAT(MakeKernel(layer, {a, packed}, {})->name(),
                StartsWith(generated));
    EXPECT_THAT(MakeKernel(MatMulSpec{}, {a, b}, {})->name(),
                StartsWith(generated));
  }
}

}  // namespace

}  // namespace tensord::test
