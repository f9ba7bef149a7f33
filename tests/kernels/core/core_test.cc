#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/core/scalar.h"
#include "kernels/core/tensor_type.h"
#include "kernels/core/thread_pool.h"
#include "tests/support/status_matchers.h"

namespace tensord {
namespace {

using test::IsOk;
using test::IsOkAndHolds;
using test::StatusIs;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;
using enum absl::StatusCode;

absl::StatusOr<Scalar> RoundTrip(Scalar value, DType dtype) {
  std::byte element[8];
  absl::Status stored = StoreScalar(value, dtype, element);
  if (!stored.ok()) return stored;
  return LoadScalar(dtype, element);
}

TEST(ScalarTest, IntegersMustFitExactly) {
  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  EXPECT_THAT(RoundTrip(kLargest, DType::kUint64),
              IsOkAndHolds(Scalar(kLargest)));
  EXPECT_THAT(RoundTrip(-128.0, DType::kInt8),
              IsOkAndHolds(Scalar(int64_t{-128})));
  EXPECT_THAT(RoundTrip(256.0, DType::kUint8),
              StatusIs(kInvalidArgument,
                       "256 does not fit UINT8 (whole numbers from 0 to 255)"));
  EXPECT_THAT(RoundTrip(0x1p63, DType::kInt64), Not(IsOk()));
  EXPECT_THAT(RoundTrip(0.5, DType::kInt32), Not(IsOk()));
  EXPECT_THAT(RoundTrip(std::nan(""), DType::kInt32), Not(IsOk()));
  EXPECT_THAT(RoundTrip(int64_t{2}, DType::kBool), Not(IsOk()));
}

TEST(ScalarTest, FloatsRoundOnceAndMustNotOverflow) {
  // Through float, the last term would be lost and the tie would round down.
  EXPECT_THAT(RoundTrip(1 + 0x1p-11 + 0x1p-40, DType::kFloat16),
              IsOkAndHolds(Scalar(1 + 0x1p-10)));
  EXPECT_THAT(RoundTrip(1 + 0x1p-8 + 0x1p-40, DType::kBfloat16),
              IsOkAndHolds(Scalar(1 + 0x1p-7)));
  EXPECT_THAT(RoundTrip(65519.0, DType::kFloat16),
              IsOkAndHolds(Scalar(65504.0)));
  EXPECT_THAT(RoundTrip(65520.0, DType::kFloat16), Not(IsOk()));
  EXPECT_THAT(RoundTrip(1e39, DType::kFloat32), Not(IsOk()));
  EXPECT_THAT(RoundTrip(1e39, DType::kBfloat16), Not(IsOk()));
  EXPECT_THAT(RoundTrip(-HUGE_VAL, DType::kFloat16),
              IsOkAndHolds(Scalar(-HUGE_VAL)));
}

TEST(TensorTypeTest, RefusesWhatKernelsCannotTake) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THAT(Validate({DType::kUint8, {0, kHuge}}), IsOk());
  EXPECT_THAT(Validate({DType::kUint8, {0, kHuge, kHuge}}),
              StatusIs(kResourceExhausted));
  EXPECT_THAT(Validate({DType::kUint8, Dims(13, 1)}),
              StatusIs(kResourceExhausted));
  EXPECT_THAT(Validate({DType::kUint8, {2, -1}}), StatusIs(kInvalidArgument));
  EXPECT_THAT(Validate({DType::kInt8, {}, Quantization{0, 0}}),
              StatusIs(kInvalidArgument, StartsWith("quantization.scale: 0")));
  EXPECT_THAT(
      Validate({DType::kInt8, {}, Quantization{1, 128}}),
      StatusIs(kInvalidArgument, StartsWith("quantization.zero_point: 128")));
  EXPECT_THAT(Validate({DType::kInt32, {}, Quantization{}}),
              StatusIs(kInvalidArgument));
}

TEST(QuantizationTest, RoundsHalvesAwayFromZeroThenSaturates) {
  const Quantization quantization{2, 10};
  EXPECT_EQ(quantization.ToStored<uint8_t>(5), 13);
  EXPECT_EQ(quantization.ToStored<uint8_t>(-5), 7);
  EXPECT_EQ(quantization.ToStored<uint8_t>(1e9), 255);
}

TEST(ParallelRangesTest, CoversEachItemOnce) {
  std::vector<std::pair<int64_t, int64_t>> ranges;
  ParallelRanges(SerialPool(), 7, 3, [&](int64_t begin, int64_t end, int) {
    ranges.emplace_back(begin, end);
  });
  EXPECT_THAT(ranges, ElementsAre(Pair(0, 3), Pair(3, 6), Pair(6, 7)));
}

}  // namespace
}  // namespace tensord
