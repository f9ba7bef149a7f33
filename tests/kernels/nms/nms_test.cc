#include "kernels/nms/nms.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;
using ::testing::ElementsAre;

TestTensors Inputs(const TestTensor& boxes, const TestTensor& scores,
                   double limit, double overlap) {
  return {boxes, scores, TestTensor::Of({kInt64, {1}}, {limit}),
          TestTensor::Of({kFloat32, {1}}, {overlap})};
}

TEST(Nms, KeepsTheBestOfBoxesThatOverlap) {
  const TestTensor boxes =
      TestTensor::Of({kFloat32, {1, 4, 4}},
                     {0, 0, 4, 4, 4, 5, 0, 1, 9, 9, 10, 10, 20, 20, 21, 21});
  const TestTensor scores =
      TestTensor::Of({kFloat32, {1, 1, 4}}, {1, 3, 2, NAN});
  const TestTensors kept = RunKernel(NmsSpec{3}, Inputs(boxes, scores, 9, 0.5));
  EXPECT_EQ(kept[0].at(0), 2);
  EXPECT_THAT(kept[1].values(), ElementsAre(0, 0, 1, 0, 0, 2, 0, 0, 0));
}

TEST(Nms, RandomBoxesAgreeWithTheReference) {
  Rng rng(1);
  for (int i = 0; i < 100; ++i) {
    const int64_t images = Uniform(rng, 1, 2), count = Uniform(rng, 1, 200);
    TestTensor scores = TestTensor::Random(
        {kFloat32, {images, Uniform(rng, 1, 3), count}}, rng);
    scores.SprinkleSpecials(rng);
    TestTensors inputs =
        Inputs(TestTensor::Random({kFloat32, {images, count, 4}}, rng, 0, 9),
               scores, static_cast<double>(Uniform(rng, 0, 60)),
               OneOf(rng, {0.0, 0.3, 0.6, 1.0}));
    if (i % 2 == 0) inputs.push_back(TestTensor::Random({kFloat32, {1}}, rng));
    CompareWithReference(
        NmsSpec{std::min(count, Uniform(rng, 1, 60)), i % 3 == 0}, inputs,
        [](const TestTensor& got, const TestTensor& want) {
          EXPECT_TRUE(SameBits(got, want));
        });
  }
}

}  // namespace
}  // namespace tensord::test
