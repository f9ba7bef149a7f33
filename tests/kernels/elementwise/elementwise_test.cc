#include "kernels/elementwise/elementwise.h"

#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/remainder.h"
#include "tests/kernels/support/run_kernel.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ElementOp;
using ::testing::ElementsAre;
using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TestTensor Vector(DType dtype, const Values& values) {
  return TestTensor::Of({dtype, {std::ssize(values)}}, values);
}

ElementwiseSpec Single(ElementOp op, int arity, DType to = kFloat32) {
  Instruction instruction = {op, {}, to};
  for (int i = 0; i < arity; ++i) instruction.operands.push_back(i);
  return {{instruction}};
}

void ExpectResult(ElementOp op, const TestTensors& inputs,
                  const TestTensor& want) {
  const ElementwiseSpec spec = Single(op, inputs.size(), want.type().dtype);
  const auto check = [&](Backend backend) {
    EXPECT_TRUE(Close(RunKernel(spec, inputs, {backend})[0], want, 0))
        << "operation " << static_cast<int>(op);
  };
  check(Backend::kReference);
  ForEachImplementation(check);
}

void ExpectResult(ElementOp op, DType dtype, const std::vector<Values>& inputs,
                  const Values& want) {
  TestTensors tensors;
  for (const Values& values : inputs) tensors.push_back(Vector(dtype, values));
  ExpectResult(op, tensors, Vector(dtype, want));
}

std::string ErrorOf(const ElementwiseSpec& spec,
                    const std::vector<TensorType>& inputs) {
  return std::string(InferTypes(spec, inputs).status().message());
}

TEST(ElementwiseInferTest, BroadcastsAndDropsQuantization) {
  const auto inference =
      InferTypes(ElementwiseSpec{{{kAdd, {0, 1}}, {kLess, {2, 0}}}},
                 {{kUint8, {2, 1, 3}, Quantization{}}, {kUint8, {4, 1}}});
  ASSERT_THAT(inference, IsOk());
  EXPECT_THAT(inference->outputs, ElementsAre(TensorType{kBool, {2, 4, 3}}));
  EXPECT_EQ(inference->work, 48);
  EXPECT_THAT(InferTypes(Single(kAdd, 2), {{kInt8, {1}}, {kInt8, {0}}})
                  ->outputs[0]
                  .shape,
              ElementsAre(0));
}

TEST(ElementwiseInferTest, NamesWhatMismatches) {
  EXPECT_EQ(ErrorOf(Single(kAdd, 2), {{kInt8, {2, 3}}, {kInt8, {4}}}),
            "inputs: shapes [2, 3] and [4] do not broadcast");
  EXPECT_EQ(ErrorOf(Single(kAdd, 2), {{kFloat32}, {kInt64}}),
            "inputs: Add takes operands of one type, not FLOAT32 and INT64");
  EXPECT_EQ(ErrorOf(Single(kSqrt, 1), {{kInt32}}),
            "inputs: Sqrt takes floats, not INT32");
  EXPECT_EQ(ErrorOf(Single(kPow, 2), {{kFloat32}, {kBool}}),
            "inputs: Pow takes numbers, not BOOL");
  EXPECT_EQ(ErrorOf(Single(kSelect, 3), {{kUint8}, {kInt8}, {kInt8}}),
            "inputs: Select takes a BOOL condition, not UINT8");
}

TEST(ElementwiseInferTest, RefusesMalformedPrograms) {
  EXPECT_EQ(ErrorOf({}, {{}}), "program: must not be empty");
  EXPECT_EQ(ErrorOf(Single(kNeg, 1), {}), "inputs: must not be empty");
  EXPECT_EQ(ErrorOf(Single(kAdd, 1), {{}}),
            "program: the number of operands of Add is 2, not 1");
  EXPECT_EQ(ErrorOf(Single(kAdd, 2), {{}}),
            "program: operand 1 of Add is not one of the 1 values before it");
  EXPECT_EQ(ErrorOf(Single(kNeg, 1), std::vector<TensorType>(17)),
            "inputs: a length of 17 is over the limit of 16");
  EXPECT_EQ(ErrorOf({std::vector<Instruction>(33, {kNeg, {0}})}, {{}}),
            "program: a length of 33 is over the limit of 32");
}

TEST(ElementwiseTest, IntegersDivideWithoutTrapping) {
  const Values a = {7, -7, 7, -7, 5, -0x1p63};
  const Values b = {2, 2, -2, -2, 0, -1};
  ExpectResult(kDiv, kInt64, {a, b}, {3, -3, -3, 3, 0, -0x1p63});
  ExpectResult(kFloorDiv, kInt64, {a, b}, {3, -4, -4, 3, 0, -0x1p63});
  ExpectResult(kRem, kInt64, {a, b}, {1, -1, 1, -1, 0, 0});
  ExpectResult(kFloorMod, kInt64, {a, b}, {1, 1, -1, -1, 0, 0});
  ExpectResult(kDiv, kInt32, {{-0x1p31, 9}, {-1, -1}}, {-0x1p31, -9});
}

TEST(ElementwiseTest, IntegersWrapAround) {
  ExpectResult(kAdd, kUint8, {{250}, {10}}, {4});
  ExpectResult(kMul, kInt16, {{300}, {300}}, {24464});
  ExpectResult(kNeg, kUint8, {{1, 0}}, {255, 0});
  ExpectResult(kAbs, kInt8, {{-128, -3, 3}}, {-128, 3, 3});
  ExpectResult(kSign, kInt64, {{-0x1p63, 0, 9}}, {-1, 0, 1});
}

TEST(ElementwiseTest, IntegerPowTakesAnyExponent) {
  ExpectResult(kPow, kInt64,
               {{3, 0, 2, 1, -1, -1, 0, 2}, {4, 0, -1, -5, -3, -2, -1, 0x1p62}},
               {81, 1, 0, 1, -1, 1, 0, 0});
  ExpectResult(kPow, {Vector(kInt8, {9, 9, -9}), Vector(kFloat32, {.5, 9, .5})},
               Vector(kInt8, {3, 127, 0}));
}

TEST(ElementwiseTest, FloatsRoundAndDivide) {
  const Values x = {-2.5, -0.5, 0.49999997, 1.5, 2.5, 8388609, kInf, kNan};
  ExpectResult(kRound, kFloat32, {x}, {-2, 0, 0, 2, 2, 8388609, kInf, kNan});
  ExpectResult(kRoundAway, kFloat32, {x},
               {-3, -1, 0, 2, 3, 8388609, kInf, kNan});
  ExpectResult(kSign, kFloat32, {x}, {-1, -1, 1, 1, 1, 1, 1, kNan});
  const Values a = {5.5, -5.5, 5.5, 1};
  const Values b = {2, 2, -2, 0};
  ExpectResult(kFloorDiv, kFloat16, {a, b}, {2, -3, -3, kInf});
  ExpectResult(kRem, kFloat16, {a, b}, {1.5, -1.5, 1.5, kNan});
  ExpectResult(kFloorMod, kFloat16, {a, b}, {1.5, 0.5, -0.5, kNan});
  ExpectResult(kMax, kFloat32, {{kNan, 1, 1}, {1, kNan, 2}}, {kNan, kNan, 2});
  ExpectResult(kMin, kFloat32, {{kNan, 1, 1}, {1, kNan, 2}}, {kNan, kNan, 1});
  ExpectResult(kSigmoid, kFloat32, {{-kInf, 0, kInf}}, {0, 0.5, 1});
}

TEST(ElementwiseTest, CastsSaturateFloatsAndWrapIntegers) {
  const TestTensor x = Vector(kFloat32, {-1.9, 1.9, 300, -kInf, kNan, 0});
  ExpectResult(kCast, {x}, Vector(kUint8, {0, 1, 255, 0, 0, 0}));
  ExpectResult(kCast, {x}, Vector(kInt64, {-1, 1, 300, -0x1p63, 0, 0}));
  ExpectResult(kCast, {x}, Vector(kBool, {1, 1, 1, 1, 1, 0}));
  ExpectResult(kCast, {Vector(kInt32, {-1, 300})}, Vector(kUint8, {255, 44}));
}

TEST(ElementwiseTest, EachInstructionRoundsToItsType) {
  const ElementwiseSpec spec = {{{kAdd, {0, 1}}, {kSub, {2, 0}}}};
  const TestTensors inputs = {Vector(kFloat16, {2048}), Vector(kFloat16, {1})};
  EXPECT_EQ(RunKernel(spec, inputs)[0].at(0), 0);
  EXPECT_EQ(RunKernel(spec, inputs, {Backend::kReference})[0].at(0), 0);
}

TEST(ElementwiseTest, QuantizesAndDequantizes) {
  const ElementwiseSpec round_trip = {{{kDiv, {0, 1}},
                                       {kRound, {3}},
                                       {kAdd, {4, 2}},
                                       {kCast, {5}, kUint8},
                                       {kCast, {6}},
                                       {kSub, {7, 2}},
                                       {kMul, {8, 1}}}};
  const TestTensors inputs = {Vector(kFloat32, {1, 3, -3.5, 1000, -kInf}),
                              Vector(kFloat32, {2}), Vector(kFloat32, {128})};
  ForEachImplementation([&](Backend backend) {
    EXPECT_THAT(RunKernel(round_trip, inputs, {backend})[0].values(),
                ElementsAre(0, 4, -4, 254, -256));
  });
}

// Equal integers; or floats within `ulps` and `absolute`, and zeros with the
// same sign.
void ExpectAgreement(const ElementwiseSpec& spec, const TestTensors& inputs,
                     int ulps = 0, bool signed_zeros = true,
                     double absolute = 0) {
  CompareWithReference(
      spec, inputs, [&](const TestTensor& got, const TestTensor& want) {
        const DType dtype = want.type().dtype;
        if (SameBits(got, want)) return;
        ASSERT_TRUE(IsFloat(dtype)) << SameBits(got, want).message();
        const double ulp = dtype == kFloat16    ? 0x1p-10
                           : dtype == kBfloat16 ? 0x1p-7
                           : dtype == kFloat32  ? 0x1p-23
                                                : 0;
        const double least_normal = dtype == kFloat16 ? 0x1p-14 : 0x1p-126;
        ASSERT_TRUE(
            Close(got, want, ulps * ulp, absolute + ulps * ulp * least_normal));
        for (int64_t i = 0; signed_zeros && i < got.type().elements(); ++i) {
          if (want.at(i) != 0) continue;
          ASSERT_EQ(std::signbit(got.at(i)), std::signbit(want.at(i))) << i;
        }
      });
}

// Awkward numbers, ordinary ones and any bits.
TestTensor Assorted(DType dtype, Dims shape, Rng& rng) {
  TestTensor tensor = TestTensor::RandomBits({dtype, std::move(shape)}, rng);
  Values awkward = {0, 1, 2, 3, 127};
  if (IsFloat(dtype) || IsSignedInteger(dtype)) {
    awkward.insert(awkward.end(), {-1, -2, -3, -128});
  }
  if (IsFloat(dtype)) {
    awkward.insert(awkward.end(), {-0.0, 0.5, -0.5, 2.5, kInf, -kInf, kNan,
                                   0x1p31, -0x1p31, 0x1p63, 88.7, -100, 1e-40});
  }
  if (dtype == kBool) awkward.resize(2);
  if (dtype == kFloat16) {
    std::erase_if(awkward, [](double x) {
      return std::isfinite(x) && std::abs(x) > 65504;
    });
  }
  for (int64_t i = 0; i < tensor.type().elements(); ++i) {
    if (i < awkward.size()) {
      tensor.Set(i, awkward[i]);
    } else if (IsFloat(dtype) && i % 2 == 0) {
      tensor.Set(i, Uniform(rng, -200000, 200000) / 1e4);
    }
  }
  return tensor;
}

bool IsGelu(ElementOp op) { return op == kGelu || op == kGeluTanh; }

// The error that is allowed besides a relative one.
double AbsoluteError(ElementOp op) {
  if (IsGelu(op)) return op == kGelu ? 1.5e-7 : 5e-7;
  if (op == kSin || op == kCos) return 1e-7;
  return op == kSilu ? 1e-36 : 0;
}

TEST(ElementwiseTest, EveryOperationAndTypeAgreesWithTheReference) {
  Rng rng(1);
  int checked = 0;
  for (int code = 1; code <= static_cast<int>(kSelect); ++code) {
    const auto op = static_cast<ElementOp>(code);
    const bool inexact = op == kExp || op == kLog || op == kSigmoid ||
                         op == kPow || (op >= kExpm1 && op <= kSoftplus);
    for (const DType dtype : kAllDTypes) {
      SCOPED_TRACE(absl::StrCat("operation ", code, " on ", dtype));
      const TestTensor column = Assorted(dtype, {37, 1}, rng);
      const TestTensor row = Assorted(dtype, {41}, rng);
      for (const TestTensors& inputs :
           {TestTensors{Assorted(dtype, {1500}, rng)},
            {column, row},
            {Assorted(kBool, {37, 41}, rng), column, row}}) {
        const ElementwiseSpec spec = Single(op, inputs.size());
        if (!InferTypes(spec, TypesOf(inputs)).ok()) continue;
        ExpectAgreement(spec, inputs, inexact ? 4 : 0,
                        op != kMin && op != kMax && !IsGelu(op),
                        AbsoluteError(op));
        ++checked;
      }
    }
  }
  EXPECT_EQ(checked, 16 * 12 + 20 * 4 + 3 * 13 + 4);
}

TEST(ElementwiseTest, FunctionsAreAccurateAtEveryScale) {
  Values x;
  for (int i = -10'000; i <= 10'000; ++i) x.push_back(i / 1000.0);
  for (int i = -3000; i <= 3000; ++i) {
    x.push_back(std::exp2(i / 100.0) * (i % 2 == 0 ? 1 : -1));
  }
  for (const ElementOp op : {kExpm1, kErf, kTanh, kSin, kCos, kAtan, kGelu,
                             kGeluTanh, kSilu, kHardSwish, kSoftplus}) {
    SCOPED_TRACE(AttributesOf(Single(op, 1)).text());
    ExpectAgreement(Single(op, 1), {Vector(kFloat32, x)}, IsGelu(op) ? 1 : 4,
                    !IsGelu(op), AbsoluteError(op));
  }
}

TEST(ElementwiseTest, ActivationsReachTheirLimitsExactly) {
  for (const ElementOp op : {kGelu, kGeluTanh, kSilu, kHardSwish, kSoftplus}) {
    ExpectResult(op, kFloat32, {{-kInf, -1e30, -200, 200, 1e30, kInf, kNan}},
                 {0, 0, 0, 200, 1e30, kInf, kNan});
  }
  for (const ElementOp op : {kErf, kTanh}) {
    ExpectResult(op, kFloat32, {{-kInf, -20, 0, 20, kInf, kNan}},
                 {-1, -1, 0, 1, 1, kNan});
  }
}

TEST(ElementwiseTest, EveryCastAndMixedPowAgreesWithTheReference) {
  Rng rng(2);
  for (const DType a : kAllDTypes) {
    for (const DType b : kAllDTypes) {
      SCOPED_TRACE(absl::StrCat(a, " and ", b));
      ExpectAgreement(Single(kCast, 1, b), {Assorted(a, {1000}, rng)});
      if (a == kBool || b == kBool) continue;
      ExpectAgreement(Single(kPow, 2),
                      {Assorted(a, {27, 1}, rng), Assorted(b, {25}, rng)}, 1);
    }
  }
}

TEST(ElementwiseTest, PowOfAScalarExponentAgreesWithTheReference) {
  Rng rng(3);
  for (const double exponent : {2.0, 3.0, 0.5, -1.0, 1 / 3.0, 0.0}) {
    ExpectAgreement(
        Single(kPow, 2),
        {Assorted(kFloat32, {3000}, rng), Vector(kFloat32, {exponent})}, 2);
  }
}

// Some of the trailing axes of `shape`, each of them whole or of length 1.
Dims RandomOperandShape(const Dims& shape, Rng& rng) {
  const int dropped =
      Uniform(rng, 0, 3) == 0 ? Uniform(rng, 0, shape.size()) : 0;
  Dims result(shape.begin() + dropped, shape.end());
  for (int64_t& length : result) {
    if (Uniform(rng, 0, 2) == 0) length = 1;
  }
  return result;
}

// Of operations whose every bit is defined, the payload of a NaN apart.
ElementwiseSpec RandomProgram(const TestTensors& inputs, Rng& rng) {
  ElementwiseSpec spec;
  const int length = OneOf(rng, {1, 2, 4, 8, 32});
  while (spec.program.size() < length) {
    Instruction instruction = {
        OneOf(rng, {kCast, kNeg, kAdd, kSub, kMul, kDiv, kLess, kSelect}),
        {},
        OneOf(rng, {kUint8, kInt64, kFloat16, kFloat32})};
    const int known = inputs.size() + spec.program.size();
    instruction.operands.resize(Uniform(rng, 1, 3));
    for (int& operand : instruction.operands) {
      operand = Uniform(rng, 0, 1) ? known - 1 : Uniform(rng, 0, known - 1);
    }
    spec.program.push_back(instruction);
    if (!InferTypes(spec, TypesOf(inputs)).ok()) spec.program.pop_back();
  }
  return spec;
}

TEST(ElementwiseTest, RandomProgramsAndBroadcastsAgreeWithTheReference) {
  Rng rng(4);
  for (int trial = 0; trial < 600; ++trial) {
    Dims shape(Uniform(rng, 0, 6));
    do {
      for (int64_t& length : shape) {
        length = OneOf(rng, {1, 2, 2, 3, 3, 4, 5, 17, 64, 130, 1100, 5000});
      }
    } while (Product(shape) > 20000);
    const DType dtype = OneOf(rng, {kUint8, kFloat16, kFloat32, kInt64});
    TestTensors inputs;
    for (int i = OneOf(rng, {1, 2, 2, 3, 8}); i > 0; --i) {
      inputs.push_back(
          TestTensor::Random({dtype, RandomOperandShape(shape, rng)}, rng));
    }
    SCOPED_TRACE(absl::StrCat("trial ", trial, " of ", ToString(shape)));
    ExpectAgreement(RandomProgram(inputs, rng), inputs);
  }
}

TEST(ElementwiseTest, LargeImagesSplitAmongThreads) {
  const ElementwiseSpec normalize = {
      {{kCast, {0}}, {kDiv, {4, 1}}, {kSub, {5, 2}}, {kDiv, {6, 3}}}};
  Rng rng(5);
  for (const auto& [image, channels] :
       {std::pair<Dims, Dims>{{301, 233, 3}, {3}},
        {{2, 3, 151, 233}, {3, 1, 1}}}) {
    const TestTensors inputs = {TestTensor::Random({kUint8, image}, rng),
                                Vector(kFloat32, {255}),
                                TestTensor::Random({kFloat32, channels}, rng),
                                TestTensor::Random({kFloat32, channels}, rng)};
    ExpectAgreement(normalize, inputs);
    EXPECT_EQ(MakeKernel(normalize, TypesOf(inputs), {})->name(),
              "simd:elementwise:tiles");
  }
}

TEST(RemainderTest, HasTheBitsOfFmod) {
  using Limits = std::numeric_limits<double>;
  Values values = {0,
                   1,
                   3,
                   0.1,
                   kInf,
                   kNan,
                   Limits::max(),
                   Limits::min(),
                   Limits::denorm_min()};
  Rng rng(1);
  for (int i = 0; i < 100; ++i) {
    values.push_back(std::bit_cast<double>(rng() >> 1));
    values.push_back(std::bit_cast<double>(rng() >> Uniform(rng, 11, 60)));
    values.push_back(Uniform(rng, 1, 1000) / 8.0);
  }
  for (const double a : values) {
    for (const double b : values) {
      const double x = OneOf(rng, {a, -a});
      const double y = OneOf(rng, {b, -b});
      ASSERT_EQ(std::bit_cast<uint64_t>(elementwise::Remainder(x, y)),
                std::bit_cast<uint64_t>(std::fmod(x, y)))
          << x << " and " << y;
    }
  }
}

TEST(BroadcastTest, MergesAxesThatEveryInputTreatsAlike) {
  const elementwise::Broadcast broadcast = elementwise::Normalize(
      {{kFloat32, {2, 1, 3, 4, 5}}, {kFloat32, {3, 1, 1}}, {kFloat32, {}}});
  EXPECT_THAT(broadcast.shape, ElementsAre(2, 3, 20));
  EXPECT_THAT(broadcast.inputs, ElementsAre(0b111, 0b010, 0));
}

TEST(BroadcastTest, TilesSpanShortAxes) {
  using elementwise::ChooseTiling;
  using elementwise::Tiling;
  EXPECT_EQ(ChooseTiling({409600, 3}, 1024), (Tiling{0, 320}));
  EXPECT_EQ(ChooseTiling({3, 409600}, 1024), (Tiling{1, 1024}));
  EXPECT_EQ(ChooseTiling({2, 5}, 1024), (Tiling{0, 2}));
}

}  // namespace
}  // namespace tensord::test
