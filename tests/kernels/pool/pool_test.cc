// Results worked out by hand, which hold the reference to account too.

#include "kernels/pool/pool.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using ::testing::StartsWith;
using enum DType;
using enum PoolKind;
using enum PoolLayout;
using Values = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

void Expect(const PoolSpec& spec, const TestTensor& input, const Values& want,
            double rtol = 0) {
  const auto check = [&](Backend backend) {
    const TestTensor got = RunKernel(spec, {input}, {backend})[0];
    EXPECT_TRUE(Close(got, TestTensor::Of(got.type(), want), rtol));
  };
  check(Backend::kReference);
  ForEachImplementation(check);
}

TestTensor Line(const Values& values, DType dtype = kFloat32) {
  return TestTensor::Of({dtype, {1, 1, std::ssize(values)}}, values);
}

TestTensor Filled(const TensorType& type, double value) {
  return TestTensor::Of(type, Values(type.elements(), value));
}

TEST(Pool, EachKind) {
  const TestTensor input = Line({3, -4, 0, 0, 6, 8});
  const auto pairs = [](PoolKind kind) {
    return PoolSpec{.kind = kind, .window = {2}, .strides = {2}};
  };
  Expect(pairs(kMax), input, {3, 0, 8});
  Expect(pairs(kArgMax), input, {0, 2, 5});
  Expect(pairs(kAverage), input, {-0.5, 0, 7});
  Expect(pairs(kLp), input, {5, 0, 10}, 1e-6);
  Expect(pairs(kRms), input, {std::sqrt(12.5), 0, std::sqrt(50)}, 1e-6);
  Expect({.kind = kLp, .p = 1}, input, {21}, 1e-6);
  Expect({.kind = kLp, .p = 3}, input, {std::cbrt(819)}, 1e-6);
}

TEST(Pool, ArgMaxCountsThroughTheWholeInput) {
  const TestTensor input =
      TestTensor::Of({kInt8, {2, 2, 2}}, {1, 5, 2, 5, 9, 0, 3, 4});
  Expect({kArgMax, kChannelsFirst}, input, {1, 3, 4, 7});
  Expect({kArgMax, kChannelsLast}, input, {2, 1, 4, 7});
}

TEST(Pool, SamePaddingPlacesTheOddCell) {
  const TestTensor input = Line({1, 2, 3});
  Expect({.window = {2}, .padding = PoolPadding::kSameUpper}, input, {2, 3, 3});
  Expect({.window = {2}, .padding = PoolPadding::kSameLower}, input, {1, 2, 3});
}

TEST(Pool, AveragesCountPaddingButNotOverhang) {
  PoolSpec spec = {.kind = kAverage,
                   .window = {3},
                   .strides = {2},
                   .pads_begin = {1},
                   .ceil_mode = true};
  Expect(spec, Line({2, 4, 6}), {3, 5});
  spec.count_padding = true;
  Expect(spec, Line({2, 4, 6}), {2, 5});
  // A real zero is stored as the zero point.
  Expect(spec,
         TestTensor::Of({kUint8, {1, 1, 3}, Quantization{1, 30}}, {2, 4, 6}),
         {12, 5});
}

TEST(Pool, AdaptiveWindowsOverlap) {
  const PoolSpec spec = {.kind = kAverage, .output_size = {3}};
  Expect(spec, Line({1, 2, 3, 4, 5}), {1.5, 3, 4.5});
  Expect(spec, Line({1, 2}), {1, 1.5, 2});
}

TEST(Pool, ActivationClampsRealValues) {
  const PoolSpec spec = {.window = {1}, .activation = Activation::kRelu6};
  Expect(spec, Line({-1, 3, 7, kNan}), {0, 3, 6, kNan});
  Expect(spec,
         TestTensor::Of({kInt8, {1, 1, 3}, Quantization{0.5f, -10}},
                        {-100, 0, 100}),
         {-10, 0, 2});
}

TEST(Pool, IntegerAveragesRoundHalvesAwayFromZero) {
  for (const DType dtype : {kInt8, kInt16, kInt32}) {
    for (const int64_t window : {2, 6, 14, 128, 130, 300}) {
      // Each window has a mean of a half, or just under or over one.
      Values values;
      Values want;
      for (const int base : {-128, -3, 0, 126}) {
        for (const int excess : {-1, 0, 1}) {
          for (int64_t i = 0; i < window; ++i) {
            values.push_back(base + (i < window / 2 + excess));
          }
          want.push_back(base + (excess > 0 || (excess == 0 && base >= 0)));
        }
      }
      Expect({.kind = kAverage, .window = {window}, .strides = {window}},
             Line(values, dtype), want);
    }
  }
}

TEST(Pool, IntegerSumsDoNotOverflow) {
  for (const int64_t length : {128, 129, 257, 70'000}) {
    Expect({kAverage}, Filled({kUint8, {1, 1, length}}, 255), {255});
    Expect({kAverage}, Filled({kUint16, {1, 1, length}}, 65535), {65535});
    Expect({kAverage}, Filled({kUint32, {1, 1, length}}, UINT32_MAX),
           {UINT32_MAX});
  }
}

TEST(Pool, SpecialValuesStayInTheirWindows) {
  for (const DType dtype : {kFloat16, kBfloat16, kFloat32, kFloat64}) {
    const TestTensor input =
        Line({1, -kNan, kInfinity, -kInfinity, -kInfinity, 0, 0}, dtype);
    const auto pairs = [](PoolKind kind) {
      return PoolSpec{.kind = kind, .window = {2}};
    };
    Expect(pairs(kMax), input, {kNan, kNan, kInfinity, -kInfinity, 0, 0});
    Expect(pairs(kArgMax), input, {1, 1, 2, 3, 5, 5});
    Expect(pairs(kAverage), input,
           {kNan, kNan, kNan, -kInfinity, -kInfinity, 0});
    Expect(pairs(kRms), input,
           {kNan, kNan, kInfinity, kInfinity, kInfinity, 0});
    Expect({kArgMax}, Line({-1, -0.0, 0}, dtype), {1});
    Expect({kArgMax}, Line({1, kNan, -kNan}, dtype), {1});
  }
}

TEST(Pool, ResultsInRangeSurviveSumsThatAreNot) {
  const PoolSpec pairs = {kAverage, kChannelsLast, {2}};
  Expect(pairs, Filled({kFloat32, {1, 3, 64}}, 3e38), Values(128, 3e38), 1e-6);
  Expect({kAverage}, Filled({kFloat64, {1, 1, 4}}, 1e308), {1e308}, 1e-12);
  Expect({kAverage}, Filled({kFloat16, {1, 1, 9}}, 60000), {60000});
  for (const double scale : {1e-30, 1e30}) {
    const TestTensor input = Line({3 * scale, 4 * scale});
    Expect({kLp}, input, {5 * scale}, 1e-6);
    Expect({.kind = kLp, .p = 500}, input, {4 * scale}, 1e-6);
  }
}

TEST(Pool, LongSumsKeepTheirPrecision) {
  constexpr int64_t kLength = 1 << 18;
  const TestTensor line = Filled({kFloat32, {1, 1, kLength}}, 0.1);
  Expect({kAverage}, line, {0.1}, 1e-5);
  Expect({kRms}, line, {0.1}, 1e-5);
  Expect({kAverage, kChannelsLast, {4000}},
         Filled({kFloat32, {1, 4010, 16}}, 0.1), Values(11 * 16, 0.1), 1e-5);
}

TEST(Pool, WindowsMayDwarfTheInput) {
  constexpr int64_t kLong = int64_t{1} << 40;
  PoolSpec spec = {.window = {kLong}, .padding = PoolPadding::kSameUpper};
  Expect(spec, Line({1, 5, 3}), {5, 5, 5});
  spec.kind = kAverage;
  Expect(spec, Line({1, 5, 3}), {3, 3, 3});
  spec.window = {3};
  spec.dilations = {kLong};
  Expect(spec, Line({1, 5, 3}), {1, 5, 3});
}

std::string NameOf(const PoolSpec& spec, const TensorType& type,
                   Backend backend = Backend::kAuto) {
  return MakeKernel(spec, {type}, {backend})->name();
}

TEST(Pool, ChoosesAnImplementation) {
  PoolSpec spec = {kAverage, kChannelsLast, {3, 3}, {2, 2}};
  const TensorType features = {kFloat32, {1, 56, 56, 256}};
  EXPECT_THAT(NameOf(spec, features), StartsWith("onednn:"));
  EXPECT_THAT(NameOf(spec, features, Backend::kSimd), StartsWith("simd:"));
  EXPECT_EQ(NameOf(spec, features, Backend::kReference), "reference:pool");
  EXPECT_THAT(NameOf(spec, {kFloat32, {1, 640, 640, 3}}), StartsWith("simd:"));

  // oneDNN would lose NaN.
  spec.kind = kMax;
  EXPECT_THAT(NameOf(spec, features, Backend::kOnednn), StartsWith("simd:"));
}

}  // namespace
}  // namespace tensord::test
