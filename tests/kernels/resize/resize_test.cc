// What Resize means, on examples worked out by hand.

#include "kernels/resize/resize.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/resize/fraction.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using ::testing::StartsWith;
using enum ResizeCoordinates;
using enum ResizeMode;
using enum ResizeRounding;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Resizes a vector to the length of `want`, in every implementation.
void ExpectVector(ResizeSpec spec, const std::vector<double>& in,
                  const std::vector<double>& want,
                  DType dtype = DType::kFloat32) {
  spec.shape = {std::ssize(want)};
  const TestTensors inputs = {TestTensor::Of({dtype, {std::ssize(in)}}, in)};
  const TestTensor expected = TestTensor::Of(
      {spec.to_float32 ? DType::kFloat32 : dtype, spec.shape}, want);
  const auto check = [&](Backend backend) {
    EXPECT_TRUE(Close(RunKernel(spec, inputs, {backend})[0], expected, 1e-6));
  };
  check(Backend::kReference);
  ForEachImplementation(check);
}

TEST(Resize, PlacesPositionsByEachRule) {
  // The value of a cell is its position.
  const std::vector<double> ramp = {0, 1, 2, 3, 4};
  const auto linear = [](ResizeCoordinates coordinates,
                         const std::vector<double>& scales = {}) {
    return ResizeSpec{
        .scales = scales, .mode = kLinear, .coordinates = coordinates};
  };
  ExpectVector(linear(kHalfPixel), ramp, {0.75, 3.25});
  ExpectVector(linear(kHalfPixel), {0, 1}, {0, 0.25, 0.75, 1});
  ExpectVector(linear(kHalfPixel), ramp, {2});
  ExpectVector(linear(kHalfPixel, {0.5}), ramp, {0.5, 2.5});
  ExpectVector(linear(kHalfPixelSymmetric, {0.5}), ramp, {1, 3});
  ExpectVector(linear(kPytorchHalfPixel), ramp, {0.75, 3.25});
  ExpectVector(linear(kPytorchHalfPixel), ramp, {0});
  ExpectVector(linear(kAlignCorners), ramp, {0, 2, 4});
  ExpectVector(linear(kAlignCorners), ramp, {0});
  ExpectVector(linear(kAlignCorners, {0.5}), ramp, {0, 4});
  ExpectVector(linear(kAsymmetric), ramp, {0, 2.5});
  ExpectVector(linear(kHalfPixelForNearest), ramp, {1.25, 3.75});
}

TEST(Resize, RoundsToTheNearestCellByEachRule) {
  const auto nearest = [](ResizeRounding rounding) {
    return ResizeSpec{.coordinates = kAsymmetric, .rounding = rounding};
  };
  ExpectVector(nearest(kHalfDown), {5, 7}, {5, 5, 5, 7, 7, 7, 7, 7});
  ExpectVector(nearest(kHalfUp), {5, 7}, {5, 5, 7, 7, 7, 7, 7, 7});
  ExpectVector(nearest(kFloor), {5, 7}, {5, 5, 5, 5, 7, 7, 7, 7});
  ExpectVector(nearest(kCeil), {5, 7}, {5, 7, 7, 7, 7, 7, 7, 7});
}

std::vector<double> Ramp(int length) {
  std::vector<double> cells(length);
  std::iota(cells.begin(), cells.end(), 0);
  return cells;
}

TEST(Resize, TakesAScaleAsTheFractionThatWasMeant) {
  ResizeSpec spec = {.coordinates = kAsymmetric, .rounding = kFloor};
  spec.scales = {0.1F};  // A little more than a tenth.
  ExpectVector(spec, Ramp(30), {0, 10, 20});
  spec.scales = {1 / 3.0F};
  ExpectVector(spec, Ramp(9), {0, 3, 6});
  spec.scales = {0.7F};  // A little less than seven tenths.
  spec.rounding = kCeil;
  ExpectVector(spec, Ramp(12), {0, 2, 3, 5, 6, 8, 9, 10});
}

TEST(Resize, FindsTheSimplestFraction) {
  for (int denominator = 1; denominator <= 1000; denominator += 37) {
    for (int numerator = 1; numerator <= 3000; numerator += 29) {
      const double meant = 1.0 * numerator / denominator;
      ASSERT_EQ(resize::SimplestFraction(static_cast<float>(meant)).value(),
                meant);
    }
  }
  for (const double scale : {1e-30, 1e30, 0.0, -2.5}) {
    EXPECT_EQ(resize::SimplestFraction(scale).value(), scale);
  }
}

TEST(Resize, LeavesTiesToTheArithmetic) {
  const TestTensors inputs = {
      TestTensor::Of({DType::kFloat32, {26}}, Ramp(26))};
  ResizeSpec spec = {
      .shape = {22}, .coordinates = kAsymmetric, .rounding = kFloor};
  EXPECT_EQ(RunKernel(spec, inputs)[0].at(11), 13);
  spec.arithmetic = ResizeArithmetic::kFloat32Step;
  EXPECT_EQ(RunKernel(spec, inputs)[0].at(11), 12);
}

TEST(Resize, StopsWithinOneLongElement) {
  // Says to stop from the third time that it is asked.
  struct ImpatientPool final : ThreadPool {
    int size() const override { return 1; }
    void ParallelFor(int64_t count, Task task) override {
      SerialPool().ParallelFor(count, task);
    }
    bool stop_requested() const override { return ++polls > 2; }
    mutable int polls = 0;
  } pool;
  const std::vector<double> ones(512 * 512, 1);
  double mean = 0;
  const auto* in = reinterpret_cast<const std::byte*>(ones.data());
  auto* out = reinterpret_cast<std::byte*>(&mean);
  MakeKernel(ResizeSpec{.shape = {1, 1}, .mode = kLinear, .antialias = true},
             {TensorType{DType::kFloat64, {512, 512}}}, {})
      ->Run({{&in, 1}, {&out, 1}, nullptr, pool});
  EXPECT_LT(mean, 0.5);
}

TEST(Resize, AntialiasRepeatsOrExcludesTheEdge) {
  // The weights are 1, 3, 3, 1, and one of them falls beyond each edge.
  ResizeSpec spec = {.mode = kLinear, .antialias = true};
  ExpectVector(spec, {8, 0, 0, 56}, {4, 28});
  spec.exclude_outside = true;
  ExpectVector(spec, {7, 0, 0, 56}, {3, 24});
}

TEST(Resize, CubicOvershootsAndIntegersSaturate) {
  // Half-way between cells, the weights are -1, 9, 9 and -1 sixteenths.
  ResizeSpec spec = {
      .mode = kCubic, .coordinates = kAlignCorners, .cubic_coeff_a = -0.5};
  ExpectVector(spec, {0, 0, 16, 16}, {0, -1, 0, 8, 16, 17, 16});
  ExpectVector(spec, {0, 0, 254, 254}, {0, 0, 0, 127, 254, 255, 254},
               DType::kUint8);
  ExpectVector(spec, {1, NAN, 3}, {1, NAN, NAN, NAN, 3});
  spec.exclude_outside = true;
  ExpectVector(spec, {0, 0, 17}, {0, -1, 0, 9, 17});
}

TEST(Resize, CropsMirrorsAndExtrapolates) {
  ResizeSpec spec = {.mode = kLinear,
                     .coordinates = kCrop,
                     .roi_begin = {1.25},
                     .roi_end = {-0.25},
                     .extrapolation_value = 9};
  ExpectVector(spec, {0, 2, 4}, {9, 4, 3, 2, 1, 0, 9});
  ExpectVector(spec, {0, 2, 4}, {2});
  spec.roi_begin = {-1e308};
  spec.roi_end = {1e308};
  ExpectVector(spec, {0, 2, 4}, {9, 9});
}

TEST(Resize, RoundsIntegersToEvenUnlessAskedForFloats) {
  ResizeSpec spec = {.mode = kLinear};
  const std::vector<double> in = {0, 1, 1, 2, 254, 255, 255, 255};
  ExpectVector(spec, in, {0, 2, 254, 255}, DType::kUint8);
  spec.to_float32 = true;
  ExpectVector(spec, in, {0.5, 1.5, 254.5, 255}, DType::kUint8);
}

TEST(Resize, IgnoresCellsWithoutWeight) {
  ExpectVector({.mode = kLinear, .coordinates = kAlignCorners},
               {1, NAN, 3, kInfinity},
               {1, NAN, NAN, NAN, 3, kInfinity, kInfinity});
}

TEST(Resize, KeepsQuantizationAndCountsTaps) {
  const TensorType input = {DType::kInt8, {3, 40, 40}, Quantization{2, 1}};
  const auto inference = InferTypes(
      ResizeSpec{.shape = {3, 10, 80}, .mode = kLinear, .antialias = true},
      {input});
  ASSERT_TRUE(inference.ok());
  EXPECT_EQ(inference->outputs[0].quantization, input.quantization);
  EXPECT_EQ(inference->work, 3 * 10 * 80 * 8 * 2);
}

std::string Error(const ResizeSpec& spec,
                  const TensorType& input = {DType::kUint8, {4}}) {
  return std::string(InferTypes(spec, {input}).status().message());
}

TEST(Resize, NamesTheFieldInErrors) {
  EXPECT_EQ(Error({{2, 2}}), "shape: 2 lengths given for rank 1");
  EXPECT_THAT(Error({{-1}}), StartsWith("shape"));
  EXPECT_THAT(Error({{ResizeSpec::kMaxLength + 1}}),
              StartsWith("shape: resizing a length of 4 to 4194305"));
  EXPECT_THAT(Error({{2}}, {DType::kUint8, {0}}),
              StartsWith("shape: [2] has elements"));
  EXPECT_EQ(Error({{0}}, {DType::kUint8, {0}}), "");
  EXPECT_EQ(Error({.shape = {2}, .part_begin = {1}, .part_shape = {2}}),
            "part_shape: [2] from [1] is not a box within [2]");
  EXPECT_EQ(Error({{2}, {1, 1}}), "scales: 2 values given for rank 1");
  EXPECT_EQ(Error({{2}, {NAN}}), "scales: nan is not finite");
  EXPECT_EQ(Error({{2}, {-1}}), "scales: -1 is not positive");
  EXPECT_THAT(
      Error(
          {.shape = {2}, .scales = {1e-9}, .mode = kLinear, .antialias = true}),
      StartsWith("scales: 1e-09 is less than a quarter"));
  EXPECT_THAT(Error({.shape = {2}, .antialias = true}),
              StartsWith("antialias:"));
  EXPECT_THAT(Error({.shape = {2}, .mode = kLinear}, {DType::kInt64, {4}}),
              StartsWith("mode: linear takes"));
  EXPECT_EQ(Error({.shape = {2}, .mode = kCubic, .cubic_coeff_a = 5}),
            "cubic_coeff_a: 5 must be from -4 to 4");
  EXPECT_EQ(Error({.shape = {2}, .coordinates = kCrop}),
            "roi: 0 values given for rank 1");
  EXPECT_THAT(Error({.shape = {2},
                     .coordinates = kCrop,
                     .roi_begin = {0},
                     .roi_end = {1},
                     .extrapolation_value = 256}),
              StartsWith("extrapolation_value: 256 does not fit UINT8"));
}

TEST(Resize, ChoosesVectorCodeForCommonShapes) {
  const auto name = [](DType dtype, const Dims& from, const ResizeSpec& spec) {
    return MakeKernel(spec, {TensorType{dtype, from}}, {})->name();
  };
  const Dims frame = {1, 1080, 1920, 3};
  EXPECT_EQ(name(DType::kUint8, frame, {{1, 224, 224, 3}, {}, kLinear}),
            "simd:resize:blend");
  // At a third of the size, each position falls on a cell.
  EXPECT_EQ(name(DType::kUint8, frame, {{1, 360, 640, 3}, {}, kLinear}),
            "simd:resize:pick");
  EXPECT_EQ(name(DType::kInt64, {2, 64, 64}, {{2, 512, 512}}),
            "simd:resize:pick");
}

}  // namespace
}  // namespace tensord::test
