#include "kernels/attention/attention.h"

#include <cmath>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/matmul/matmul.h"
#include "kernels/softmax/softmax.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

constexpr DType kFloat = DType::kFloat32;

// By the reference kernels of its parts.
TestTensor Reference(const AttentionSpec& spec, const TestTensors& inputs) {
  using enum ElementOp;
  const KernelOptions plain = {Backend::kReference};
  TestTensor x = RunKernel(MatMulSpec{}, {inputs[0], inputs[1]}, plain)[0];
  x = RunKernel(
      ElementwiseSpec{{{kMul, {0, 1}}, {kAdd, {3, 2}}}},
      {x, TestTensor::Of({kFloat, {}}, {spec.scale}),
       inputs.size() > 3 ? inputs[3] : TestTensor::Of({kFloat, {}}, {0})},
      plain)[0];
  x = RunKernel(SoftmaxSpec{}, {x}, plain)[0];
  for (int64_t i = 0; spec.zero_nan && i < x.type().elements(); ++i) {
    if (std::isnan(x.at(i))) x.Set(i, 0);
  }
  return RunKernel(MatMulSpec{}, {x, inputs[2]}, plain)[0];
}

TEST(Attention, RandomShapesAndMasksAgreeWithTheReference) {
  Rng rng(1);
  for (int i = 0; i < 120; ++i) {
    const auto length = [&] {
      return Uniform(rng, 1, OneOf<int64_t>(rng, {1, 9, 110}));
    };
    const int64_t batch = Uniform(rng, 1, 2), heads = Uniform(rng, 1, 3);
    const int64_t queries = length(), depth = length(), count = length();
    const auto random = [&](int64_t rows, int64_t columns) {
      return TestTensor::Random({kFloat, {batch, heads, rows, columns}}, rng);
    };
    TestTensors inputs = {random(queries, depth), random(depth, count),
                          random(count, length())};
    if (i % 3 > 0) {
      Dims shape = {batch, heads, queries, count};
      for (int64_t& axis : shape) axis = OneOf<int64_t>(rng, {1, axis});
      shape.erase(shape.begin(), shape.begin() + Uniform(rng, 0, 2));
      inputs.push_back(TestTensor::Random({kFloat, shape}, rng, -60, 60));
      if (i % 3 == 1) inputs.back().SprinkleSpecials(rng);
    }
    const AttentionSpec spec{OneOf(rng, {0.125f, 1.0f, -2.0f}), i % 2 == 0};
    const TestTensor want = Reference(spec, inputs);
    ForEachImplementation([&](Backend backend) {
      const TestTensor got = RunKernel(spec, inputs, {backend})[0];
      EXPECT_TRUE(Close(got, want, 0, 2e-5)) << i;
      EXPECT_TRUE(SameBits(RunKernel(spec, inputs, {backend, 3})[0], got));
    });
  }
}

}  // namespace
}  // namespace tensord::test
