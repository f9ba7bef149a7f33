// What reductions mean, which are refused, and which code runs them.

#include "kernels/reduce/reduce.h"

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/reduce/layout.h"
#include "tests/kernels/support/run_kernel.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;
using enum DType;
using enum ReduceKind;
using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

void Expect(const ReduceSpec& spec, const TensorType& type,
            const Values& values, const Values& want) {
  SCOPED_TRACE(::testing::PrintToString(values));
  const auto check = [&](Backend backend) {
    const TestTensor got =
        RunKernel(spec, {TestTensor::Of(type, values)}, {backend})[0];
    EXPECT_TRUE(Close(got, TestTensor::Of(got.type(), want),
                      PromisedTolerance(got.type().dtype)));
  };
  check(Backend::kReference);
  ForEachImplementation(check);
}

void ExpectOne(ReduceKind kind, DType dtype, const Values& values,
               double want) {
  Expect({kind}, {dtype, {std::ssize(values)}}, values, {want});
}

TEST(ReduceTest, CountsExponentialsAsMoreWorkThanAdditions) {
  const TensorType input{kFloat32, {10, 100}};
  EXPECT_EQ(InferTypes(ReduceSpec{kSum}, {input})->work, 1000);
  EXPECT_EQ(InferTypes(ReduceSpec{kLogSumExp}, {input})->work, 8000);
}

void ExpectRefused(const ReduceSpec& spec, const TensorType& type,
                   const std::string& message) {
  EXPECT_THAT(
      InferTypes(spec, {type}),
      StatusIs(absl::StatusCode::kInvalidArgument, StartsWith(message)));
}

TEST(ReduceLayoutTest, DropsUnitAxesAndMergesNeighbours) {
  using reduce::Extent;
  using reduce::ReductionAxis;
  const reduce::Layout layout = reduce::Normalize({8, 64, 5, 1, 7}, 0b10101);
  EXPECT_THAT(layout,
              ElementsAre(ReductionAxis{8, true}, ReductionAxis{64, false},
                          ReductionAxis{35, true}));
  EXPECT_THAT(SplitByAxis(layout),
              ElementsAre(Extent{512, 35, 1}, Extent{1, 8, 64}));
  EXPECT_THAT(reduce::Normalize({2, 1, 3}, 0b010),
              ElementsAre(ReductionAxis{1, true}, ReductionAxis{6, false}));
}

TEST(ReduceTest, InfersTypes) {
  const auto output = [](const ReduceSpec& spec, const TensorType& type) {
    return InferTypes(spec, {type}).value().outputs[0];
  };
  const TensorType type{kInt8, {2, 3, 4}, {{0.5, 1}}};
  EXPECT_EQ(output({kSum, {-1, 0, 2}}, type),
            (TensorType{kInt8, {3}, {{0.5, 1}}}));
  EXPECT_EQ(output({kAny, {}, true}, type), (TensorType{kBool, {1, 1, 1}}));
  EXPECT_EQ(output({kArgMin, {1, 1}}, type), (TensorType{kInt64, {2, 4}}));
  EXPECT_EQ(output({.noop_with_empty_axes = true}, type), type);
}

TEST(ReduceTest, RefusesWhatDoesNotApply) {
  const TensorType floats{kFloat32, {2, 0, 4}};
  const TensorType quantized{kUint8, {2, 0}, {{1, 0}}};
  ExpectRefused({kSum, {3}}, floats, "axes: 3 is out of range for rank 3");
  ExpectRefused({static_cast<ReduceKind>(-1)}, floats, "kind: -1");
  ExpectRefused({kSum}, {kBool, {2}}, "kind: SUM does not take BOOL");
  ExpectRefused({kL2}, {kInt32, {2}}, "kind: L2 takes floats");
  ExpectRefused({kArgMax}, floats, "axes: [] selects 3 axes");
  ExpectRefused({kArgMax}, {kFloat32, {}}, "axes: [] selects 0 axes");
  ExpectRefused({kArgMin, {1}}, floats, "axes: [1] selects no elements");
  ExpectRefused({kMean, {1}}, quantized, "axes: [1] selects no elements");
  ExpectRefused({.select_last_index = true}, floats, "select_last_index:");
  ExpectRefused({.output_quantization = {{1, 0}}}, floats,
                "output_quantization:");
  ExpectRefused({.kind = kAny, .output_quantization = {{1, 0}}}, quantized,
                "output_quantization:");
  ExpectRefused({.output_quantization = {{1, 256}}}, quantized,
                "output_quantization");
  ExpectRefused({.output_quantization = {{-1, 0}}}, quantized,
                "output_quantization.scale: -1");
  ExpectRefused({kSum}, {kUint8, {2}, {{-1, 0}}}, "quantization.scale: -1");
}

TEST(ReduceTest, EachKindOfFloats) {
  const Values results = {3,  1,           4,       -3, -24, 9, std::sqrt(29),
                          29, std::log(3), 4.12773, 1,  1,   2, 1};
  for (size_t kind = 0; kind < results.size(); ++kind) {
    ExpectOne(static_cast<ReduceKind>(kind), kFloat32, {2, -3, 4},
              results[kind]);
  }
}

TEST(ReduceTest, NoElementsGiveTheIdentity) {
  const Values results = {0, kNan, -kInf, kInf, 1, 0, 0, 0, -kInf, -kInf, 0, 1};
  for (size_t kind = 0; kind < results.size(); ++kind) {
    Expect({static_cast<ReduceKind>(kind), {0}}, {kFloat16, {0, 2}}, {},
           {results[kind], results[kind]});
  }
  ExpectOne(kMax, kInt16, {}, -32768);
  ExpectOne(kMin, kUint8, {}, 255);
  ExpectOne(kMin, kBool, {}, 1);
  Expect({kMax}, {kInt8, {0}, {{1, 5}}}, {}, {-128});
}

TEST(ReduceTest, SetsOfOneElementAreStillMapped) {
  Expect({.kind = kSumSquare, .noop_with_empty_axes = true}, {kFloat32, {2}},
         {-2, 3}, {4, 9});
  Expect({kL2}, {kFloat32, {}}, {-1e-30}, {1e-30});
  ExpectOne(kArgMax, kFloat32, {5}, 0);
}

TEST(ReduceTest, SpecialValues) {
  for (const DType dtype : {kFloat16, kBfloat16, kFloat32, kFloat64}) {
    for (const double nan : {kNan, -kNan}) {
      ExpectOne(kMax, dtype, {1, nan, kInf}, kNan);
      ExpectOne(kMin, dtype, {-kInf, nan, 1}, kNan);
      ExpectOne(kArgMax, dtype, {kInf, nan, -nan}, 1);
      ExpectOne(kArgMin, dtype, {-kInf, nan, -nan}, 1);
      ExpectOne(kLogSumExp, dtype, {kInf, nan}, kNan);
      ExpectOne(kAll, dtype, {nan}, 1);
    }
    ExpectOne(kMax, dtype, {-kInf, -kInf}, -kInf);
    ExpectOne(kArgMax, dtype, {-1, -0.0, 0}, 1);
    ExpectOne(kArgMin, dtype, {1, 0, -0.0}, 1);
    ExpectOne(kAny, dtype, {0, -0.0}, 0);
    ExpectOne(kLogSumExp, dtype, {-kInf, -kInf}, -kInf);
    ExpectOne(kLogSumExp, dtype, {kInf, 1}, kInf);
    ExpectOne(kLogSumExp, dtype, {200, -kInf, 1}, 200);
    ExpectOne(kLogSum, dtype, {1, -1}, -kInf);
    ExpectOne(kLogSum, dtype, {1, -2}, kNan);
    ExpectOne(kLogSum, dtype, {1, kInf}, kInf);
  }
  Expect({.kind = kArgMax, .select_last_index = true}, {kInt8, {4}},
         {7, 1, 7, 0}, {2});
}

TEST(ReduceTest, IntegersWrapAroundButMeansDoNot) {
  ExpectOne(kSum, kInt32, {16777217, 0}, 16777217);
  ExpectOne(kSum, kInt32, {2147483647, 1}, -2147483648.0);
  ExpectOne(kSum, kUint8, {200, 100}, 44);
  ExpectOne(kProd, kInt8, {16, 9}, -112);
  ExpectOne(kL1, kInt8, {-128, -1}, -127);
  ExpectOne(kMean, kInt32, {2147483647, 2147483647}, 2147483647);
  for (const DType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    ExpectOne(kMean, dtype, {-1, -2}, -1);
  }
}

TEST(ReduceTest, QuantizedResultsRoundHalvesAwayAndSaturate) {
  const TensorType type{kUint8, {3, 2}, {{0.1f, 10}}};
  const Values values = {11, 12, 8, 9, 255, 255};
  Expect({kMean, {1}}, type, values, {12, 8, 255});
  Expect({kSum, {1}}, type, values, {13, 7, 255});
  Expect({kLogSum, {1}}, type, values, {0, 10, 49});
  Expect({.kind = kMax, .axes = {1}, .output_quantization = {{0.2f, 100}}},
         type, values, {101, 99, 223});
}

std::string NameOf(const ReduceSpec& spec, const TensorType& type,
                   Backend backend = Backend::kAuto) {
  return MakeKernel(spec, {type}, {backend})->name();
}

TEST(ReduceTest, OnlyFloat64LogSumExpNeedsTheReference) {
  for (int kind = 0; kind <= static_cast<int>(kArgMin); ++kind) {
    for (const DType dtype : kAllDTypes) {
      const ReduceSpec spec{static_cast<ReduceKind>(kind), {1}};
      const TensorType type{dtype, {100, 7, 3}};
      if (!InferTypes(spec, {type}).ok()) continue;
      const bool rare = spec.kind == kLogSumExp && dtype == kFloat64;
      EXPECT_THAT(NameOf(spec, type),
                  StartsWith(rare ? "reference:" : "simd:"));
      EXPECT_EQ(NameOf(spec, type, Backend::kReference), "reference:reduce");
    }
  }
}

TEST(ReduceTest, OnednnTakesWhatItAddsAccurately) {
  const TensorType tokens{kFloat32, {8, 128, 384}};
  EXPECT_THAT(NameOf({kMean, {1}}, tokens, Backend::kOnednn),
              StartsWith("onednn:pooling:"));
  EXPECT_THAT(NameOf({kMean, {1}}, tokens), StartsWith("simd:"));
#ifdef __x86_64__  // Elsewhere oneDNN generates no code for reductions.
  EXPECT_THAT(NameOf({kSum, {1}}, {kFloat32, {1024, 512}}, Backend::kOnednn),
              StartsWith("onednn:reduction:"));
#endif
  for (const Dims& shape : {Dims{4, 3000}, Dims{4, 200, 384}}) {
    EXPECT_THAT(NameOf({kMean, {1}}, {kFloat32, shape}, Backend::kOnednn),
                StartsWith("simd:"));
  }
}

}  // namespace
}  // namespace tensord::test
