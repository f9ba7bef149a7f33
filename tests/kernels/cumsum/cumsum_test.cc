#include "kernels/cumsum/cumsum.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

TEST(CumSum, RandomShapesAgreeWithTheDefinition) {
  Rng rng(1);
  for (int i = 0; i < 200; ++i) {
    const Dims shape = {Uniform(rng, 1, 4), Uniform(rng, 1, 20),
                        Uniform(rng, 1, 40)};
    const CumSumSpec spec{Uniform(rng, 0, 2), rng() % 2 == 0, rng() % 2 == 0};
    TestTensor x(
        {OneOf(rng, {DType::kFloat32, DType::kInt64, DType::kFloat16}), shape});
    for (int64_t at = 0; at < Product(shape); ++at) {
      x.Set(at, static_cast<double>(Uniform(rng, -9, 9)));
    }
    const int64_t stride = DenseStrides(shape)[spec.axis];
    std::vector<double> want(Product(shape));
    for (int64_t at = 0; at < Product(shape); ++at) {
      const int64_t own = at / stride % shape[spec.axis];
      for (int64_t k = 0; k < shape[spec.axis]; ++k) {
        if (k == own ? !spec.exclusive : (k > own) == spec.reverse) {
          want[at] += x.at(at + (k - own) * stride);
        }
      }
    }
    EXPECT_EQ(RunKernel(spec, {x}, {.threads = 3})[0].values(), want);
  }
}

TEST(CumSum, SmallTermsAreNotLost) {
  const TestTensor x = TestTensor::Of({DType::kFloat32, {3}}, {0x1p24, 1, 1});
  EXPECT_EQ(RunKernel(CumSumSpec{}, {x})[0].at(2), 0x1p24 + 2);
}

}  // namespace
}  // namespace tensord::test
