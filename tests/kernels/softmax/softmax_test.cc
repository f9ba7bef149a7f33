#include "kernels/softmax/softmax.h"

#include <cmath>
#include <limits>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;
using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

void Expect(bool log, const Values& scores, const Values& want) {
  for (const DType dtype : {kFloat16, kBfloat16, kFloat32, kFloat64}) {
    const TensorType type{dtype, {std::ssize(scores)}};
    ForEachImplementation([&](Backend backend) {
      EXPECT_TRUE(Close(RunKernel(SoftmaxSpec{0, log},
                                  {TestTensor::Of(type, scores)}, {backend})[0],
                        TestTensor::Of(type, want), PromisedTolerance(dtype)));
    });
  }
}

void Compare(const Dims& shape, Rng& rng) {
  const DType dtype = OneOf(rng, {kFloat32, kFloat32, kFloat16, kBfloat16});
  const SoftmaxSpec spec{1, rng() % 2 == 0};
  TestTensor input = TestTensor::Random({dtype, shape}, rng, -8, 8);
  if (rng() % 4 == 0) input.SprinkleSpecials(rng);
  SCOPED_TRACE(ToString(input.type()));
  // A logarithm can be near 0, and small probabilities are denormal in float16.
  const double atol = spec.log ? 1e-6 : dtype == kFloat16 ? 6e-8 : 0;
  CompareWithReference(
      spec, {input}, [&](const TestTensor& got, const TestTensor& want) {
        EXPECT_TRUE(Close(got, want, PromisedTolerance(dtype), atol));
      });
}

TEST(SoftmaxTest, RefusesWhatDoesNotApply) {
  EXPECT_EQ(InferTypes(SoftmaxSpec{2}, {{kFloat32, {2, 3}}}).status().message(),
            "axis: 2 is out of range for rank 2");
  EXPECT_EQ(InferTypes(SoftmaxSpec{}, {{kInt32, {2}}}).status().message(),
            "input: a softmax takes floats, not INT32");
}

TEST(SoftmaxTest, LargeScoresLoseNothing) {
  const double e = std::exp(1);
  Expect(false, {1, 2}, {1 / (1 + e), e / (1 + e)});
  Expect(false, {0x1p15, 0x1p15}, {0.5, 0.5});
  Expect(true, {0x1p15, 0x1p15}, {-std::log(2), -std::log(2)});
  Expect(true, {0, -1024}, {0, -1024});
}

TEST(SoftmaxTest, SpecialValues) {
  Expect(false, {-kInf, 3}, {0, 1});
  Expect(true, {-kInf, 3}, {-kInf, 0});
  for (const bool log : {false, true}) {
    Expect(log, {-kInf, -kInf}, {kNan, kNan});
    Expect(log, {kInf, 1}, {kNan, kNan});
    Expect(log, {1, kNan}, {kNan, kNan});
  }
}

TEST(SoftmaxTest, EveryShortLengthAgreesWithTheReference) {
  Rng rng(1);
  for (int64_t length = 1; length <= 140; ++length) {
    Compare({Uniform(rng, 1, 70), length}, rng);
    Compare({Uniform(rng, 1, 3), Uniform(rng, 1, 20), length}, rng);
  }
}

TEST(SoftmaxTest, LargeShapesAgreeWithTheReference) {
  Rng rng(2);
  for (const Dims& shape :
       {Dims{3, 50'257}, Dims{20'011, 5}, Dims{150, 1000}, Dims{1, 30'001, 3},
        Dims{2, 301, 257}, Dims{2, 21, 4097}, Dims{2, 70'001}}) {
    for (int repeat = 0; repeat < 3; ++repeat) Compare(shape, rng);
  }
}

}  // namespace
}  // namespace tensord::test
