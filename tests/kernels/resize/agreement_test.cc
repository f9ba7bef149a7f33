// The vector kernels against the reference, on random problems.

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/resize/resize.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

// Up to three axes change, between any that do not.
ResizeSpec RandomSpec(Rng& rng, Dims& input) {
  ResizeSpec spec;
  const auto add = [&](int64_t from, int64_t to) {
    input.push_back(from);
    spec.shape.push_back(to);
  };
  const auto keep = [&](int64_t length) { add(length, length); };
  const int64_t pixel = OneOf(rng, {1, 1, 1, 2, 3, 3, 4, 7, 17, 67});
  const int64_t changing = Uniform(rng, 0, 3);
  keep(Uniform(rng, 1, 3));
  for (int axis = changing; axis > 0; --axis) {
    const int64_t limit = axis > 1 || pixel > 7 ? 7 : OneOf(rng, {9, 90});
    const int64_t to = Uniform(rng, 1, limit);
    add(OneOf(rng, {3 * to, Uniform(rng, 1, limit), Uniform(rng, 1, limit)}),
        to);
    if (Uniform(rng, 0, 7) == 0) keep(2);
  }
  keep(pixel);

  spec.coordinates = static_cast<ResizeCoordinates>(Uniform(rng, 0, 6));
  spec.rounding = static_cast<ResizeRounding>(Uniform(rng, 0, 3));
  spec.extrapolation_value = 1;
  const bool has_scales = Uniform(rng, 0, 3) == 0;
  for (int axis = 0; axis < input.size(); ++axis) {
    const bool same = input[axis] == spec.shape[axis];
    spec.roi_begin.push_back(same ? 0 : Uniform(rng, -2, 12) / 10.0);
    spec.roi_end.push_back(same ? 1 : Uniform(rng, -2, 12) / 10.0);
    if (has_scales) {
      spec.scales.push_back(same ? 1 : (spec.shape[axis] + 0.4) / input[axis]);
    }
  }
  return spec;
}

void ExpectSameBits(const TestTensor& got, const TestTensor& want) {
  EXPECT_TRUE(SameBits(got, want));
}

// An integer may round the other way only where it is all but a tie.
void CompareBlend(const ResizeSpec& spec, const TestTensor& input) {
  const DType dtype = input.type().dtype;
  const double range = IsFloat(dtype) ? 1 : std::exp2(8 * Width(dtype));
  const double slack = 2e-6 * range;
  if (IsFloat(dtype) || spec.to_float32) {
    CompareWithReference(
        spec, {input}, [&](const TestTensor& got, const TestTensor& want) {
          const double rtol = PromisedTolerance(got.type().dtype);
          EXPECT_TRUE(Close(got, want, rtol, slack));
        });
    return;
  }
  const TestTensor wide =
      TestTensor::Of({DType::kFloat64, input.type().shape}, input.values());
  TestTensor exact = RunKernel(spec, {wide}, {Backend::kReference})[0];
  // A cubic filter overshoots.
  const bool is_unsigned = dtype == DType::kUint8 || dtype == DType::kUint16;
  const double low = is_unsigned ? 0 : -range / 2;
  for (int64_t i = 0; i < exact.type().elements(); ++i) {
    exact.Set(i, std::clamp(exact.at(i), low, low + range - 1));
  }
  CompareWithReference(
      spec, {input}, [&](const TestTensor& got, const TestTensor&) {
        EXPECT_TRUE(Close(TestTensor::Of(exact.type(), got.values()), exact, 0,
                          0.5 + slack));
      });
}

TEST(ResizeAgreement, NearestMovesBits) {
  Rng rng(1);
  for (int trial = 0; trial < 400; ++trial) {
    TensorType type = {kAllDTypes[trial % std::size(kAllDTypes)]};
    const ResizeSpec spec = RandomSpec(rng, type.shape);
    SCOPED_TRACE(absl::StrCat(ToString(type), " to ", ToString(spec.shape)));
    CompareWithReference(spec, {TestTensor::RandomBits(type, rng)},
                         ExpectSameBits);
  }
}

void CompareRandomBlends(ResizeMode mode, int trials) {
  using enum DType;
  Rng rng(2);
  for (int trial = 0; trial < trials; ++trial) {
    TensorType type = {
        OneOf(rng, {kFloat32, kFloat32, kFloat32, kUint8, kUint8, kInt8,
                    kUint16, kInt16, kInt32, kFloat16, kBfloat16})};
    ResizeSpec spec = RandomSpec(rng, type.shape);
    spec.mode = mode;
    spec.antialias = Uniform(rng, 0, 2) == 0;
    spec.exclude_outside = Uniform(rng, 0, 1) == 0;
    spec.to_float32 = Uniform(rng, 0, 2) == 0;
    SCOPED_TRACE(absl::StrCat(ToString(type), " to ", ToString(spec.shape)));
    TestTensor input = TestTensor::Random(type, rng);
    if (IsFloat(type.dtype) && trial % 2 == 0) input.SprinkleSpecials(rng);
    CompareBlend(spec, input);
  }
}

TEST(ResizeAgreement, Linear) { CompareRandomBlends(ResizeMode::kLinear, 500); }
TEST(ResizeAgreement, Cubic) { CompareRandomBlends(ResizeMode::kCubic, 250); }

TEST(ResizeAgreement, APartIsABoxOfTheWhole) {
  Rng rng(4);
  for (int trial = 0; trial < 200; ++trial) {
    TensorType type;
    ResizeSpec spec = RandomSpec(rng, type.shape);
    spec.mode = OneOf(
        rng, {ResizeMode::kNearest, ResizeMode::kLinear, ResizeMode::kCubic});
    const TestTensor input = TestTensor::Random(type, rng);
    const TestTensor whole = RunKernel(spec, {input})[0];

    const int64_t axis = Uniform(rng, 0, type.rank() - 1);
    const int64_t length = spec.shape[axis];
    const int64_t begin = Uniform(rng, 0, length - 1);
    const int64_t end = Uniform(rng, begin + 1, length);
    spec.part_begin.resize(type.rank());
    spec.part_begin[axis] = begin;
    spec.part_shape = spec.shape;
    spec.part_shape[axis] = end - begin;

    std::vector<double> box;
    const int64_t stride = DenseStrides(spec.shape)[axis];
    for (int64_t i = 0; i < whole.type().elements(); ++i) {
      const int64_t x = i / stride % length;
      if (x >= begin && x < end) box.push_back(whole.at(i));
    }
    const TestTensor want = TestTensor::Of({type.dtype, spec.part_shape}, box);
    for (const Backend backend : {Backend::kReference, Backend::kSimd}) {
      EXPECT_TRUE(Close(RunKernel(spec, {input}, {backend})[0], want, 0, 1e-6));
    }
  }
}

TEST(ResizeAgreement, TablesStayWithinWhatWasInferred) {
  Rng rng(5);
  for (int trial = 0; trial < 500; ++trial) {
    TensorType type = {OneOf(
        rng, {DType::kUint8, DType::kInt16, DType::kFloat32, DType::kFloat64})};
    ResizeSpec spec = RandomSpec(rng, type.shape);
    spec.mode = OneOf(
        rng, {ResizeMode::kNearest, ResizeMode::kLinear, ResizeMode::kCubic});
    spec.antialias = spec.mode != ResizeMode::kNearest && trial % 2 == 0;
    SCOPED_TRACE(absl::StrCat(ToString(type), " to ", ToString(spec.shape)));
    const int64_t inferred = InferTypes(spec, {type}).value().table_bytes;
    const auto check = [&](Backend backend) {
      EXPECT_LE(MakeKernel(spec, {type}, {backend})->table_bytes(), inferred);
    };
    check(Backend::kReference);
    ForEachImplementation(check);
  }
}

TEST(ResizeAgreement, ImagesOfSeveralTasks) {
  Rng rng(3);
  const TestTensor image =
      TestTensor::Random({DType::kUint8, {2, 303, 411, 3}}, rng);
  ResizeSpec spec = {.shape = {2, 250, 301, 3}};
  CompareWithReference(spec, {image}, ExpectSameBits);
  spec.mode = ResizeMode::kLinear;
  spec.shape = {2, 190, 101, 3};
  CompareBlend(spec, image);
  spec.to_float32 = true;
  spec.shape = {2, 101, 137, 3};
  CompareBlend(spec, image);
}

TEST(ResizeAgreement, WideFiltersKeepAConstant) {
  for (const int64_t length : {500, 100'000}) {
    const TestTensor tenths = TestTensor::Of({DType::kFloat32, {length}},
                                             std::vector<double>(length, 0.1));
    CompareBlend({.shape = {2}, .mode = ResizeMode::kLinear, .antialias = true},
                 tenths);
  }
}

}  // namespace
}  // namespace tensord::test
