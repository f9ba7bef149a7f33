#include "kernels/scatter/scatter.h"

#include <algorithm>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;

TEST(Scatter, RandomElementsAgreeWithTheDefinition) {
  Rng rng(1);
  for (int i = 0; i < 200; ++i) {
    const int64_t axis = i % 2;
    const Dims shape = {Uniform(rng, 1, 9), Uniform(rng, 1, 9)};
    Dims grid = {Uniform(rng, 1, shape[0]), Uniform(rng, 1, shape[1])};
    grid[axis] = Uniform(rng, 1, 12);
    const TestTensor data = TestTensor::Random({kFloat32, shape}, rng);
    const TestTensor updates = TestTensor::Random({kFloat32, grid}, rng);
    TestTensor indices({OneOf(rng, {kInt32, kInt64}), grid});
    std::vector<double> gathered, replaced = data.values(), largest = replaced;
    for (int64_t k = 0; k < Product(grid); ++k) {
      Dims at = {k / grid[1], k % grid[1]};
      at[axis] = Uniform(rng, 0, shape[axis] - 1);
      indices.Set(k, static_cast<double>(at[axis] - k % 2 * shape[axis]));
      const int64_t place = at[0] * shape[1] + at[1];
      gathered.push_back(data.at(place));
      replaced[place] = updates.at(k);
      largest[place] = std::max(largest[place], updates.at(k));
    }
    const TestTensors inputs = {data, indices, updates};
    EXPECT_EQ(RunKernel(GatherElementsSpec{axis}, {data, indices})[0].values(),
              gathered);
    EXPECT_EQ(RunKernel(ScatterSpec{axis}, inputs)[0].values(), replaced);
    EXPECT_EQ(
        RunKernel(ScatterSpec{axis, ScatterSpec::Reduction::kMax}, inputs)[0]
            .values(),
        largest);
  }
}

TEST(Scatter, WithoutAnAxisIndicesNameSlices) {
  const TestTensors inputs = {
      TestTensor::Of({kInt32, {3, 2}}, {1, 2, 3, 4, 5, 6}),
      TestTensor::Of({kInt64, {2, 1}}, {2, -1}),
      TestTensor::Of({kInt32, {2, 2}}, {10, 20, 100, 200})};
  EXPECT_THAT(RunKernel(ScatterSpec{.reduction = ScatterSpec::Reduction::kAdd},
                        inputs)[0]
                  .values(),
              ::testing::ElementsAre(1, 2, 3, 4, 115, 226));
}

}  // namespace
}  // namespace tensord::test
