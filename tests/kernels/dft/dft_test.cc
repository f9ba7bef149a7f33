#include "kernels/dft/dft.h"

#include <cmath>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using ::testing::HasSubstr;

TEST(Dft, TransformsARamp) {
  const TestTensor ramp =
      TestTensor::Of({DType::kFloat32, {4, 1}}, {1, 2, 3, 4});
  const TestTensor bins =
      TestTensor::Of({DType::kFloat32, {4, 2}}, {10, 0, -2, 2, -2, 0, -2, -2});
  for (const Backend backend : {Backend::kReference, Backend::kSimd}) {
    EXPECT_TRUE(
        Close(RunKernel(DftSpec{}, {ramp}, {backend})[0], bins, 0, 1e-12));
  }
}

TEST(Dft, AgreesWithTheReference) {
  Rng rng(1);
  for (int64_t trial = 1; trial <= 140 && !HasFailure(); ++trial) {
    const int64_t length = trial <= 130 ? trial : OneOf(rng, {400, 512, 441});
    const int64_t signals = Uniform(rng, 1, length < 40 ? 300 : 9);
    const TensorType type = {OneOf(rng, {DType::kFloat32, DType::kFloat64}),
                             {signals, length, Uniform(rng, 1, 2)}};
    SCOPED_TRACE(ToString(type));
    const double rtol = type.dtype == DType::kFloat32 ? 2e-7 : 0;
    CompareWithReference(DftSpec{.onesided = Uniform(rng, 0, 1) == 0},
                         {TestTensor::Random(type, rng)},
                         [&](const TestTensor& got, const TestTensor& want) {
                           EXPECT_TRUE(Close(got, want, rtol, 1e-12));
                         });
  }
}

TEST(Dft, KeepsANanWithinItsSignal) {
  const TestTensor signals =
      TestTensor::Of({DType::kFloat32, {2, 2, 1}}, {NAN, 1, 5, 3});
  const TestTensor bins = RunKernel(DftSpec{}, {signals})[0];
  EXPECT_TRUE(std::isnan(bins.at(0)));
  EXPECT_EQ(bins.at(4), 8);
  EXPECT_EQ(bins.at(6), 2);
}

TEST(Dft, TheMiddleBinOfARealSignalIsReal) {
  Rng rng(2);
  for (const int64_t length : {6, 16, 400}) {
    const TestTensor signal =
        TestTensor::Random({DType::kFloat32, {length, 1}}, rng);
    EXPECT_EQ(RunKernel(DftSpec{}, {signal})[0].at(length + 1), 0) << length;
  }
}

TEST(Dft, NamesTheFieldInErrors) {
  const auto error = [](const TensorType& input) {
    return std::string(InferTypes(DftSpec{}, {input}).status().message());
  };
  EXPECT_THAT(error({DType::kInt32, {4, 1}}), HasSubstr("not INT32"));
  EXPECT_THAT(error({DType::kFloat32, {4, 3}}), HasSubstr("one of 1 or 2"));
  EXPECT_EQ(error({DType::kFloat32, {0, 1}}),
            "length: 0 must be from 1 to 65536");
}

}  // namespace
}  // namespace tensord::test
