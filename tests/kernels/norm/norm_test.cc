#include <cmath>
#include <cstring>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/norm/group_norm.h"
#include "kernels/norm/layer_norm.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;

// Elements within 1 of a mean that may be a million.
TestTensor AroundAMean(const Dims& shape, Rng& rng) {
  const double mean = OneOf(rng, {0.0, 3.0, -1e3, 1e6});
  TestTensor x = TestTensor::Random({kFloat32, shape}, rng, mean - 1, mean + 1);
  if (rng() % 8 == 0) x.SprinkleSpecials(rng);
  return x;
}

template <typename Spec>
void Compare(const Spec& spec, const TestTensors& inputs) {
  SCOPED_TRACE(ToString(inputs[0].type()) + AttributesOf(spec).text());
  CompareWithReference(spec, inputs,
                       [](const TestTensor& got, const TestTensor& want) {
                         EXPECT_TRUE(Close(got, want, 2e-6, 2e-6));
                       });
}

void CompareRows(int64_t rows, int64_t width, Rng& rng) {
  TestTensors inputs = {AroundAMean({rows, width}, rng)};
  for (int64_t more = Uniform(rng, 0, 2); more > 0; --more) {
    inputs.push_back(TestTensor::Random({kFloat32, {width}}, rng));
  }
  Compare(LayerNormSpec{-1, 1e-5, rng() % 3 == 0}, inputs);
}

void CompareGroups(const Dims& shape, int64_t groups, Rng& rng) {
  const TensorType entries{kFloat32, {OneOf(rng, {groups, shape.back()})}};
  Compare(GroupNormSpec{groups, 1e-5},
          {AroundAMean(shape, rng), TestTensor::Random(entries, rng),
           TestTensor::Random(entries, rng)});
}

template <typename Spec>
void ExpectResult(const Spec& spec, const Dims& shape,
                  const std::vector<std::vector<double>>& values,
                  const std::vector<double>& want) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    TestTensors inputs;
    for (const std::vector<double>& list : values) {
      inputs.push_back(TestTensor::Of(
          {dtype, inputs.empty() ? shape : Dims{std::ssize(list)}}, list));
    }
    for (const Backend backend : {Backend::kReference, Backend::kAuto}) {
      EXPECT_TRUE(Close(RunKernel(spec, inputs, {backend})[0],
                        TestTensor::Of({dtype, shape}, want), 1e-6, 1e-6));
    }
  }
}

TEST(NormTest, KnownResults) {
  ExpectResult(LayerNormSpec{}, {2, 2}, {{1, 3, 8, 0}, {2, 3}, {10, 20}},
               {8, 23, 12, 17});
  ExpectResult(LayerNormSpec{0, 3}, {2, 1}, {{1, 3}}, {-0.5, 0.5});
  ExpectResult(LayerNormSpec{.rms = true}, {2}, {{1, 7}}, {0.2, 1.4});
  ExpectResult(GroupNormSpec{2}, {1, 2, 2}, {{1, 8, 3, 0}, {2, 3}, {10, 20}},
               {8, 23, 12, 17});
  ExpectResult(GroupNormSpec{2}, {1, 4}, {{1, 3, 8, 0}, {2, 3}, {10, 20}},
               {8, 12, 23, 17});
}

TEST(NormTest, RefusesWhatDoesNotApply) {
  const TensorType x{kFloat32, {2, 6}}, five{kFloat32, {5}}, six{kFloat32, {6}};
  const auto error = [](const auto& spec, const std::vector<TensorType>& in) {
    return std::string(InferTypes(spec, in).status().message());
  };
  EXPECT_EQ(error(LayerNormSpec{2}, {x}), "axis: 2 is out of range for rank 2");
  EXPECT_EQ(error(LayerNormSpec{}, {x, six, five}),
            "bias: FLOAT32[5] does not match rows of shape [6]");
  EXPECT_EQ(error(LayerNormSpec{}, {x, {kFloat64, {6}}}),
            "scale: FLOAT64 is not the input's type, FLOAT32");
  EXPECT_EQ(error(GroupNormSpec{4}, {x, six, six}),
            "groups: 4 does not divide 6 channels");
  EXPECT_EQ(error(GroupNormSpec{3}, {x, five, five}),
            "scale: FLOAT32[5] needs an element for each of 6 channels or 3 "
            "groups");
}

TEST(NormTest, RowsAgreeWithTheReference) {
  Rng rng(1);
  for (int64_t width = 1; width <= 140; ++width) {
    CompareRows(Uniform(rng, 1, 20), width, rng);
  }
  for (const int64_t width : {384, 2048, 2049, 70'001}) {
    CompareRows(CeilDiv(150'000, width), width, rng);
  }
}

TEST(NormTest, GroupsAgreeWithTheReference) {
  Rng rng(2);
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t groups = Uniform(rng, 1, 12);
    CompareGroups({Uniform(rng, 1, 3), Uniform(rng, 1, 9), Uniform(rng, 1, 9),
                   groups * Uniform(rng, 1, 12)},
                  groups, rng);
  }
  CompareGroups({1, 150'001, 1}, 1, rng);
  CompareGroups({2, 30'011, 3}, 3, rng);
  CompareGroups({2, 300, 320}, 32, rng);
  CompareGroups({5'000, 2, 2}, 2, rng);
}

TEST(NormTest, ARowsBitsDependOnNoOtherRow) {
  Rng rng(3);
  const TestTensor all = TestTensor::Random({kFloat32, {11, 77}}, rng);
  const TestTensor last({kFloat32, {1, 77}});
  const int64_t bytes = last.type().bytes();
  std::memcpy(last.data(), all.data() + 10 * bytes, bytes);
  EXPECT_EQ(
      std::memcmp(RunKernel(LayerNormSpec{}, {all})[0].data() + 10 * bytes,
                  RunKernel(LayerNormSpec{}, {last})[0].data(), bytes),
      0);
}

}  // namespace
}  // namespace tensord::test
