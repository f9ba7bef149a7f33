#include "kernels/top_k/top_k.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;
using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

void ExpectIndices(const TopKSpec& spec, const TensorType& type,
                   const Values& values, const Values& want) {
  const auto check = [&](Backend backend) {
    EXPECT_EQ(
        RunKernel(spec, {TestTensor::Of(type, values)}, {backend})[1].values(),
        want);
  };
  check(Backend::kReference);
  ForEachImplementation(check);
}

TEST(TopKTest, RefusesWhatDoesNotApply) {
  const TensorType type{kFloat32, {2, 3}};
  EXPECT_EQ(InferTypes(TopKSpec{4}, {type}).status().message(),
            "k: 4 must be from 0 to 3, the length of axis 1");
  EXPECT_FALSE(InferTypes(TopKSpec{-1}, {type}).ok());
  EXPECT_FALSE(InferTypes(TopKSpec{1, 2}, {type}).ok());
  EXPECT_FALSE(InferTypes(TopKSpec{}, {{kBool, {2}}}).ok());
  EXPECT_EQ(InferTypes(TopKSpec{0, 0}, {type})->outputs[1],
            (TensorType{kInt64, {0, 3}}));
}

TEST(TopKTest, TiesGoToTheEarlierAndNanIsLargest) {
  const Values values = {-0.0, -kNan, 0, kInf, kNan, -kInf, -0.0};
  for (const DType dtype : {kFloat16, kBfloat16, kFloat32, kFloat64}) {
    ExpectIndices({5}, {dtype, {7}}, values, {1, 4, 3, 0, 2});
    ExpectIndices({6, 0, false}, {dtype, {7}}, values, {5, 0, 2, 6, 3, 1});
  }
}

TEST(TopKTest, QuantizedElementsGoByTheirRealValues) {
  ExpectIndices({2}, {kUint8, {3}, {{1, 9}}}, {5, 200, 7}, {1, 2});
  ExpectIndices({2}, {kUint8, {3}, {{-1, 9}}}, {5, 200, 7}, {0, 2});
}

TEST(TopKTest, SortsALongAxis) {
  constexpr int64_t kLength = 50'000;
  std::vector<double> values(kLength);
  std::vector<double> order(kLength);
  for (int64_t rank = 0; rank < kLength; ++rank) {
    order[rank] = rank * 7919 % kLength;  // A prime, so each place comes once.
    values[rank * 7919 % kLength] = -rank;
  }
  ExpectIndices({kLength}, {kFloat32, {kLength}}, values, order);
}

TEST(TopKTest, AgreesWithTheReference) {
  Rng rng(1);
  for (int round = 0; round < 400; ++round) {
    const int64_t length = Uniform(rng, 1, OneOf(rng, {5, 70, 300, 3000}));
    const TensorType type{
        kAllDTypes[Uniform(rng, 1, std::size(kAllDTypes) - 1)],
        {Uniform(rng, 1, 4), length, OneOf(rng, {1, 1, 3})}};
    const TopKSpec spec{
        Uniform(rng, 1, std::min(length, OneOf<int64_t>(rng, {6, 60, length}))),
        1, rng() % 2 == 0};
    TestTensor input = TestTensor::RandomBits(type, rng);
    if (const int64_t style = Uniform(rng, 0, 3); style < 2) {
      for (int64_t i = 0; i < type.elements(); ++i) {
        input.Set(i, style == 0 ? Uniform(rng, 0, 2) : i % 128);
      }
      input.SprinkleSpecials(rng);
    }
    SCOPED_TRACE(absl::StrCat(spec.k, " of ", ToString(type)));
    CompareWithReference(spec, {input},
                         [](const TestTensor& got, const TestTensor& want) {
                           EXPECT_TRUE(SameBits(got, want));
                         });
  }
}

}  // namespace
}  // namespace tensord::test
