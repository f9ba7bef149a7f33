// Shape rules, and what is refused.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/pool/pool.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using enum DType;
using enum PoolKind;
using enum PoolPadding;

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

Dims ShapeOf(const PoolSpec& spec, const Dims& shape) {
  const absl::StatusOr<InferredTypes> inference =
      InferTypes(spec, {{kFloat32, shape}});
  EXPECT_THAT(inference, IsOk());
  return inference.ok() ? inference->outputs[0].shape : Dims{};
}

int64_t LengthOf(const PoolSpec& spec, int64_t length) {
  const Dims shape = ShapeOf(spec, {1, 1, length});
  return shape.empty() ? -1 : shape[2];
}

void ExpectRefused(const PoolSpec& spec, std::string_view message,
                   const TensorType& type = {kFloat32, {1, 1, 4}}) {
  EXPECT_THAT(InferTypes(spec, {type}),
              StatusIs(absl::StatusCode::kInvalidArgument, message));
}

TEST(PoolInfer, LayoutPlacesTheSpatialAxes) {
  PoolSpec spec = {.window = {2, 3}};
  EXPECT_EQ(ShapeOf(spec, {2, 5, 6, 7}), (Dims{2, 5, 5, 5}));
  spec.layout = PoolLayout::kChannelsLast;
  EXPECT_EQ(ShapeOf(spec, {2, 5, 6, 7}), (Dims{2, 4, 4, 7}));
}

TEST(PoolInfer, Lengths) {
  EXPECT_EQ(LengthOf({}, 9), 1);
  EXPECT_EQ(LengthOf({.output_size = {13}}, 9), 13);
  EXPECT_EQ(LengthOf({.window = {3}, .strides = {2}}, 8), 3);
  EXPECT_EQ(LengthOf({.window = {3}, .dilations = {2}}, 8), 4);
  EXPECT_EQ(LengthOf({.window = {3}, .pads_begin = {2}, .pads_end = {1}}, 8),
            9);
  EXPECT_EQ(LengthOf({.window = {5}}, 4), 0);
  for (const PoolPadding padding : {kSameUpper, kSameLower}) {
    EXPECT_EQ(LengthOf({.window = {4}, .strides = {3}, .padding = padding}, 10),
              4);
  }
}

TEST(PoolInfer, CeilModeKeepsWindowsThatStartInTheInput) {
  PoolSpec spec = {.window = {3}, .strides = {2}, .ceil_mode = true};
  EXPECT_EQ(LengthOf(spec, 8), 4);
  spec.padding = kValid;
  EXPECT_EQ(LengthOf(spec, 8), 3);
  EXPECT_EQ(LengthOf({.window = {1}, .strides = {2}, .ceil_mode = true}, 2), 1);
}

TEST(PoolInfer, BatchAndChannelsMayBeEmpty) {
  EXPECT_EQ(ShapeOf({.window = {2}}, {0, 3, 4}), (Dims{0, 3, 3}));
  EXPECT_EQ(ShapeOf({.window = {2}}, {3, 0, 4}), (Dims{3, 0, 3}));
}

TEST(PoolInfer, OnlyArgMaxChangesTheType) {
  const TensorType input = {kInt8, {1, 2, 4}, Quantization{0.5f, 3}};
  EXPECT_EQ(InferTypes(PoolSpec{kAverage}, {input})->outputs[0],
            (TensorType{kInt8, {1, 2, 1}, input.quantization}));
  EXPECT_EQ(InferTypes(PoolSpec{kArgMax}, {input})->outputs[0],
            (TensorType{kInt64, {1, 2, 1}}));
}

TEST(PoolInfer, WorkIsOutputsTimesCells) {
  const TensorType input = {kFloat32, {1, 2, 5, 5}};
  PoolSpec spec = {.kind = kLp, .window = {2, 3}};
  EXPECT_EQ(InferTypes(spec, {input})->work, 2 * 4 * 3 * 6);
  spec.p = 3;
  EXPECT_EQ(InferTypes(spec, {input})->work, 2 * 4 * 3 * 6 * 16);
}

TEST(PoolInfer, RefusesInputs) {
  ExpectRefused({},
                "shape: [4, 4] has rank 2; a pool takes batch, channels and 1 "
                "to 3 spatial axes",
                {kFloat32, {4, 4}});
  ExpectRefused({kRms}, "kind: RMS takes floats, not UINT8",
                {kUint8, {1, 1, 4}});
  ExpectRefused(
      {kAverage},
      "kind: AVERAGE takes floats and integers of up to 32 bits, not INT64",
      {kInt64, {1, 1, 4}});
  ExpectRefused({}, "quantization.scale: -2 must be positive for a pool",
                {kUint8, {1, 1, 4}, Quantization{-2, 0}});
}

TEST(PoolInfer, RefusesFields) {
  ExpectRefused({.window = {2, 2}},
                "window: [2, 2] must be empty or have one entry for each "
                "spatial axis, of which there are 1");
  ExpectRefused({.window = {0}}, "window: 0 must be at least 1");
  ExpectRefused({.strides = {-1}}, "strides: -1 must be at least 1");
  ExpectRefused({.dilations = {0}}, "dilations: 0 must be at least 1");
  ExpectRefused({.pads_end = {-1}}, "pads_end: -1 must be at least 0");
  ExpectRefused({.padding = kValid, .pads_begin = {1}},
                "pads_begin: [1] applies only to EXPLICIT padding");
  ExpectRefused({.strides = {2}, .output_size = {2}},
                "strides: cannot be set together with output_size [2]");
  ExpectRefused({.p = 2}, "p: 2 applies only to LP, not MAX");
  ExpectRefused({.kind = kLp, .p = 0}, "p: 0 must be finite and above 0");
  ExpectRefused({.kind = kLp, .p = NAN}, "p: nan must be finite and above 0");
  ExpectRefused({.kind = kArgMax, .activation = Activation::kRelu},
                "activation: does not apply to ARG_MAX");
}

TEST(PoolInfer, RefusesWindowsThatHoldNothing) {
  ExpectRefused({.window = {6}},
                "window: 6 with dilation 1 is too long for spatial axis 0, of "
                "length 4 with its padding");
  ExpectRefused({.window = {2}, .pads_begin = {2}},
                "pads_begin: 2 leaves a window with no input element on "
                "spatial axis 0, of length 4");
  ExpectRefused({.window = {2}, .pads_end = {2}},
                "pads_end: 2 leaves a window with no input element on spatial "
                "axis 0, of length 4");
  ExpectRefused(
      {.window = {2}, .dilations = {5}, .pads_begin = {1}, .pads_end = {1}},
      "dilations: 5 leaves a window with no input element on spatial axis 0, "
      "of length 4");
  ExpectRefused({},
                "window: [] takes all of spatial axis 0, which holds no input "
                "element",
                {kFloat32, {1, 1, 0}});
}

// Whether the formula gives a length, and each window then holds an element.
bool IsValid(int length, int window, int stride, int dilation, int pad) {
  const int room = length + 2 * pad - (window - 1) * dilation - 1;
  for (int start = -pad; start <= room - pad; start += stride) {
    bool holds = false;
    for (int at = start; at < start + window * dilation; at += dilation) {
      holds |= 0 <= at && at < length;
    }
    if (!holds) return false;
  }
  return room >= -stride;
}

TEST(PoolInfer, FindsEveryEmptyWindow) {
  for (int i = 0; i < 4 * 4 * 4 * 7 * 12; ++i) {
    const int length = 1 + i % 4;
    const int window = 1 + i / 4 % 4;
    const int stride = 1 + i / 16 % 4;
    const int dilation = 1 + i / 64 % 7;
    const int pad = i / 448;
    const PoolSpec spec = {.window = {window},
                           .strides = {stride},
                           .dilations = {dilation},
                           .pads_begin = {pad},
                           .pads_end = {pad}};
    ASSERT_EQ(InferTypes(spec, {{kFloat32, {1, 1, length}}}).ok(),
              IsValid(length, window, stride, dilation, pad))
        << "case " << i;
  }
}

TEST(PoolInfer, HugeNumbersDoNotOverflow) {
  const TensorType input = {kFloat32, {1, 1, 4, 4}};
  EXPECT_EQ(LengthOf({.window = {2}, .strides = {kHuge}}, 4), 1);
  EXPECT_THAT(
      InferTypes(PoolSpec{.window = {kHuge, 1}, .dilations = {kHuge, 1}},
                 {input}),
      StatusIs(absl::StatusCode::kInvalidArgument));
  EXPECT_THAT(
      InferTypes(PoolSpec{.window = {kHuge, 1}, .padding = kSameUpper},
                 {input}),
      StatusIs(absl::StatusCode::kResourceExhausted,
               ::testing::HasSubstr("more than the limit of 2^60 cells")));
  EXPECT_EQ(InferTypes(PoolSpec{.output_size = {kHuge, kHuge}}, {input})->work,
            kHuge);
}

}  // namespace
}  // namespace tensord::test
