// Every implementation against the reference.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/pad/pad.h"
#include "tests/kernels/support/moved_bits.h"

namespace tensord::test {
namespace {

using enum DType;

class PadAgreement : public ::testing::TestWithParam<PadMode> {
 protected:
  // Returns false if the amounts do not suit the shape, or give a large result.
  bool Compare(const TensorType& type, const Dims& begin, const Dims& end,
               int64_t most = 1 << 20) {
    const PadSpec spec = {.begin = begin,
                          .end = end,
                          .mode = GetParam(),
                          .value = type.dtype == kUint8 ? 114.0 : -0.1,
                          .repeat_mirror = true};
    const absl::StatusOr<InferredTypes> inference = InferTypes(spec, {type});
    if (!inference.ok() || inference->outputs[0].elements() > most) {
      return false;
    }
    SCOPED_TRACE(absl::StrCat(ToString(type), " by ", ToString(begin), " and ",
                              ToString(end)));
    ExpectReferenceBits(spec, {TestTensor::RandomBits(type, rng_)});
    return true;
  }

  Rng rng_{static_cast<uint64_t>(GetParam())};
};

TEST_P(PadAgreement, EveryAmountOnShortAxes) {
  int compared = 0;
  for (int64_t length = 0; length <= 3; ++length) {
    for (int64_t begin = -5; begin <= 5; ++begin) {
      for (int64_t end = -5; end <= 5; ++end) {
        compared += Compare({kBfloat16, {length, 2}}, {begin, 0}, {end, 0});
      }
    }
  }
  EXPECT_GT(compared, 150);
}

TEST_P(PadAgreement, RowsOfEverySize) {
  for (int64_t length = 1; length < 300; length += 1 + length / 10) {
    EXPECT_TRUE(Compare({kUint8, {37, length}}, {1, 2}, {0, 1}));
    EXPECT_TRUE(Compare({kUint8, {5, 150}}, {0, length}, {0, length / 2}));
    EXPECT_TRUE(Compare({kUint8, {3, 9, length}}, {0, 7, 0}, {1, 2, 0}));
  }
}

TEST_P(PadAgreement, BordersOfEveryWidthAroundRowsOfEveryWidth) {
  for (const DType dtype : kEachWidth) {
    for (int64_t length = 2; length < 150; length += 1 + length / 2) {
      for (const int64_t border : {1, 2, 5, 17, 70}) {
        EXPECT_TRUE(
            Compare({dtype, {3, length}}, {0, border}, {0, border - 1}));
      }
    }
  }
  EXPECT_TRUE(Compare({kUint8, {3, 90, 3}}, {0, 70, 0}, {0, 33, 0}));
}

TEST_P(PadAgreement, RowsThatAreCopiedAbreast) {
  EXPECT_TRUE(Compare({kUint8, {39, 1025}}, {0, 3}, {0, 2}));
  EXPECT_TRUE(Compare({kUint8, {6, 32'771}}, {0, 3}, {0, 2}));
}

TEST_P(PadAgreement, RandomShapes) {
  for (int compared = 0; compared < 200;) {
    const int rank = Uniform(rng_, 0, compared % 8 == 0 ? kMaxRank : 4);
    const Dims shape = RandomShape(rng_, rank, 4000);
    Dims amounts[2];
    for (const int64_t length : shape) {
      const auto most = OneOf<int64_t>(rng_, {0, 0, 1, 3, length, 9 * length});
      const int64_t least =
          Uniform(rng_, 0, 3) == 0 ? -std::min(most, length) : 0;
      for (Dims& side : amounts) side.push_back(Uniform(rng_, least, most));
    }
    compared += Compare({kEachWidth[compared % 4], shape}, amounts[0],
                        amounts[1], 10'000);
  }
}

TEST_P(PadAgreement, ShapesThatSplitOverThreads) {
  EXPECT_TRUE(Compare({kFloat32, {2, 140, 512}}, {1, 4, 4}, {0, 4, 4}));
  EXPECT_TRUE(Compare({kFloat64, {101, 24, 26}}, {0, 1, 1}, {0, 1, 1}));
  EXPECT_TRUE(Compare({kFloat64, {19'001, 3}}, {0, 0}, {0, 1}));
  EXPECT_TRUE(Compare({kFloat64, {40'001}}, {35'003}, {-7}));
  EXPECT_TRUE(Compare({kFloat64, {5, 3}}, {20'000, 0}, {10'001, 0}));
  EXPECT_TRUE(Compare({kFloat64, {2, 70'000}}, {1, -1}, {-1, 2}));
}

INSTANTIATE_TEST_SUITE_P(Modes, PadAgreement,
                         ::testing::Values(PadMode::kConstant, PadMode::kEdge,
                                           PadMode::kReflect,
                                           PadMode::kSymmetric,
                                           PadMode::kWrap));

}  // namespace
}  // namespace tensord::test
