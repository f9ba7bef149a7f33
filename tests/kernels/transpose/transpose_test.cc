#include "kernels/transpose/transpose.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <string>

#include "gmock/gmock.h"
#include "kernels/onednn/primitive.h"
#include "tests/kernels/support/moved_bits.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using enum DType;
using ::testing::ElementsAre;
using ::testing::StartsWith;

void Compare(const TensorType& type, const Dims& perm, Rng& rng) {
  SCOPED_TRACE(ToString(type) + " by " + ToString(perm));
  ExpectReferenceBits(TransposeSpec{perm}, {TestTensor::RandomBits(type, rng)});
}

std::string Chosen(const TensorType& type, const Dims& perm,
                   Backend backend = Backend::kAuto) {
  return MakeKernel(TransposeSpec{perm}, {type}, {backend})->name();
}

TEST(Transpose, OutputAxisIsTheInputAxisThatPermNames) {
  const TestTensor input = TestTensor::Of(
      {kInt16, {2, 2, 3}}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const TestTensor output =
      RunKernel(TransposeSpec{{-1, 0, 1}}, {input}, {Backend::kReference})[0];
  EXPECT_THAT(output.type().shape, ElementsAre(3, 2, 2));
  EXPECT_THAT(output.values(),
              ElementsAre(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11));
}

TEST(Transpose, EmptyPermReversesAndQuantizationStays) {
  const TensorType input = {kInt8, {2, 0, 5}, Quantization{0.5, 3}};
  EXPECT_EQ(InferTypes(TransposeSpec{}, {input})->outputs[0],
            (TensorType{kInt8, {5, 0, 2}, input.quantization}));
}

TEST(Transpose, ErrorsNameFieldValueAndRule) {
  const auto refuses = [](const Dims& perm, const std::string& message) {
    EXPECT_THAT(InferTypes(TransposeSpec{perm}, {{kFloat32, {2, 3, 4}}}),
                StatusIs(absl::StatusCode::kInvalidArgument, message));
  };
  refuses(
      {1, 0},
      "perm: [1, 0] must be empty or have one entry for each of the 3 axes");
  refuses({0, 1, 3}, "perm: 3 is out of range for rank 3");
  refuses({0, 2, -1}, "perm: [0, 2, -1] names axis 2 more than once");
  refuses({0, 1, std::numeric_limits<int64_t>::min()},
          "perm: -9223372036854775808 is out of range for rank 3");
}

TEST(Transpose, BackendChoosesTheImplementation) {
  const TensorType matrix = {kFloat32, {64, 48}};
  EXPECT_THAT(Chosen(matrix, {}, Backend::kOnednn), StartsWith("onednn:"));
  EXPECT_THAT(Chosen(matrix, {}, Backend::kSimd), StartsWith("simd:"));
  EXPECT_EQ(Chosen(matrix, {}, Backend::kReference), "reference:transpose");
}

TEST(Transpose, CommonShapesGetTheirMethod) {
  EXPECT_THAT(
      Chosen({kFloat32, {1, 256, 56, 56}}, {0, 2, 3, 1}),
      StartsWith(onednn::UsesAvx512() ? "onednn:" : "simd:transpose:tiles"));
  EXPECT_EQ(Chosen({kUint8, {1, 640, 640, 3}}, {0, 3, 1, 2}),
            "simd:transpose:channels");
  EXPECT_EQ(Chosen({kUint8, {1, 3, 640, 640}}, {0, 2, 3, 1}),
            "simd:transpose:channels");
  EXPECT_EQ(Chosen({kFloat16, {1001, 777}}, {}), "simd:transpose:tiles");
  EXPECT_EQ(Chosen({kFloat32, {8, 128, 12, 64}}, {0, 2, 1, 3}),
            "simd:transpose:runs");
  EXPECT_EQ(Chosen({kFloat32, {1, 77, 1, 5}}, {2, 1, 0, 3}),
            "simd:transpose:runs");
}

// oneDNN's 8 by 8 tile would round these as integers.
TEST(Transpose, KeepsTheLowBitsOfLargeIntegers) {
  Rng rng(1);
  for (const DType dtype : kAllDTypes) Compare({dtype, {8, 8}}, {}, rng);
}

TEST(Transpose, MatricesAroundEveryTileSize) {
  Rng rng(2);
  const Dims lengths = {2, 3, 4, 5, 7, 8, 15, 16, 17, 33, 64, 67};
  for (const DType dtype : kEachWidth) {
    for (const int64_t rows : lengths) {
      for (const int64_t columns : lengths) {
        Compare({dtype, {rows, columns}}, {}, rng);
      }
    }
  }
}

TEST(Transpose, CellsOfEverySize) {
  Rng rng(3);
  for (int64_t cell = 1; cell < 270; cell += 1 + cell / 20) {
    Compare({kUint8, {19, 21, cell}}, {1, 0, 2}, rng);
  }
}

TEST(Transpose, FewChannelsBetweenPixelsAndPlanes) {
  Rng rng(6);
  for (const DType dtype : kEachWidth) {
    for (const int64_t channels : {2, 3, 4}) {
      for (const int64_t pixels : {256, 301}) {
        Compare({dtype, {2, pixels, channels}}, {0, 2, 1}, rng);
        Compare({dtype, {2, channels, pixels}}, {0, 2, 1}, rng);
        // Cells of two elements, and planes with another axis between them.
        Compare({dtype, {3, pixels, channels, 2}}, {2, 0, 1, 3}, rng);
        Compare({dtype, {3, 2, pixels, channels}}, {3, 1, 0, 2}, rng);
        Compare({dtype, {channels, 3, 2, pixels}}, {2, 1, 3, 0}, rng);
      }
    }
  }
}

TEST(Transpose, RandomShapes) {
  Rng rng(4);
  for (int i = 0; i < 150; ++i) {
    for (const DType dtype : kEachWidth) {
      Dims perm(Uniform(rng, 0, i % 8 == 0 ? kMaxRank : 5));
      std::iota(perm.begin(), perm.end(), 0);
      std::shuffle(perm.begin(), perm.end(), rng);
      Compare({dtype, RandomShape(rng, perm.size(), 20'000)}, perm, rng);
    }
  }
}

TEST(Transpose, ShapesThatSplitOverThreads) {
  Rng rng(5);
  Compare({kFloat32, {1, 256, 56, 56}}, {0, 2, 3, 1}, rng);
  Compare({kFloat32, {1024, 515}}, {}, rng);
  Compare({kFloat32, {1031, 1021}}, {}, rng);
  Compare({kUint8, {1031, 1021}}, {}, rng);
  Compare({kFloat64, {9, 10, 11, 12, 13}}, {}, rng);
  Compare({kFloat32, {3, 251, 241}}, {1, 2, 0}, rng);
  Compare({kFloat32, {251, 241, 3}}, {2, 0, 1}, rng);
  Compare({kFloat32, {7001, 5, 7}}, {0, 2, 1}, rng);
  Compare({kFloat64, {31, 67, 41}}, {1, 0, 2}, rng);
  Compare({kFloat64, {2, 2, 70'001}}, {1, 0, 2}, rng);
  Compare({kFloat64, {61, 307, 5}}, {1, 0, 2}, rng);
}

}  // namespace
}  // namespace tensord::test
