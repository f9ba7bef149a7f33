#include "kernels/overlap_add/overlap_add.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

TEST(OverlapAdd, AddsCropsAndLeavesGapsAtZero) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const TestTensor patches =
        TestTensor::Of({dtype, {1, 2, 4, 1}}, {1, 2, 3, 4, 10, 20, 30, 40});
    const auto run = [&](const OverlapAddSpec& spec) {
      return RunKernel(spec, {patches})[0].values();
    };
    EXPECT_THAT(run({{4}, {2}, {1}, {1}}), ElementsAre(2, 13, 24, 30));
    EXPECT_THAT(run({{7}, {5}, {1}, {3}}),
                ElementsAre(4, 0, 10, 20, 30, 40, 0));
    EXPECT_THAT(run({{5}, {2}, {2}, {0}}), ElementsAre(1, 0, 12, 0, 23));
  }
}

TEST(OverlapAdd, AgreesWithTheReference) {
  Rng rng(1);
  for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
    const int64_t axes = Uniform(rng, 1, 3);
    OverlapAddSpec spec;
    Dims shape(2 * axes + 2);
    shape.front() = Uniform(rng, 1, 2);
    // Wide pixels and long rows take several tiles.
    shape.back() = OneOf(rng, {1, 1, 3, 16, 37, axes == 1 ? 4100 : 5});
    for (int i = 0; i < axes; ++i) {
      const int64_t longest = i == axes - 1 && shape.back() < 40 ? 60 : 3;
      const int64_t patches = shape[1 + i] = Uniform(rng, 1, longest);
      const int64_t window = shape[1 + axes + i] = Uniform(rng, 1, 6 - axes);
      spec.strides.push_back(Uniform(rng, 1, 4));
      spec.dilations.push_back(OneOf(rng, {1, 1, 2, 3}));
      spec.pads_begin.push_back(Uniform(rng, 0, 3));
      spec.lengths.push_back(Uniform(
          rng, 1, patches * spec.strides[i] + window * spec.dilations[i]));
    }
    SCOPED_TRACE(ToString(shape) + AttributesOf(spec).text());
    TestTensor input = TestTensor::Random({DType::kFloat32, shape}, rng);
    if (trial % 4 == 0) input.SprinkleSpecials(rng);
    CompareWithReference(spec, {input},
                         [](const TestTensor& got, const TestTensor& want) {
                           EXPECT_TRUE(Close(got, want, 1e-6, 4e-6));
                         });
  }
}

TEST(OverlapAdd, NamesTheFieldInErrors) {
  const auto error = [](const OverlapAddSpec& spec, const Dims& shape) {
    return std::string(
        InferTypes(spec, {{DType::kFloat32, shape}}).status().message());
  };
  const Dims line = {1, 2, 4, 1};
  EXPECT_EQ(error({}, {1, 2, 3}), "input: its rank 3 must be 4, 6 or 8");
  EXPECT_THAT(error({}, {1, 2, 0, 1}), StartsWith("window: [0] must be"));
  EXPECT_THAT(error({}, line), StartsWith("strides: [] needs an entry"));
  EXPECT_THAT(error({{4}, {1}, {INT64_MAX}, {0}}, line),
              StartsWith("dilations:"));
  EXPECT_THAT(error({{4}, {1}, {1}, {-1}}, line), StartsWith("pads: [-1]"));
  EXPECT_THAT(error({{0}, {1}, {1}, {0}}, line), StartsWith("output_shape:"));
}

}  // namespace
}  // namespace tensord::test
