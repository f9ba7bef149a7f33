// Every implementation against the reference.

#include <algorithm>
#include <cmath>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/reduce/reduce.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;
using enum ReduceKind;

// Elements for which `kind` is well-conditioned and has no trivial answer.
TestTensor InputFor(ReduceKind kind, const TensorType& type, int64_t set_size,
                    Rng& rng) {
  const bool positive = kind == kSum || kind == kMean || kind == kLogSum;
  TestTensor input = kind == kProd ? TestTensor::Random(type, rng, 0.99, 1.01)
                     : positive    ? TestTensor::Random(type, rng, 2, 4)
                     : kind == kLogSumExp ? TestTensor::Random(type, rng, 1, 30)
                                          : TestTensor::Random(type, rng);
  const int64_t count = type.elements();
  const int zero = type.quantization ? type.quantization->zero_point : 0;
  if (kind == kAny || kind == kAll) {
    for (int64_t i = 0; i < count; ++i) {
      const bool rare = Uniform(rng, 0, set_size) == 0;
      if (rare != (kind == kAny)) {
        input.Set(i, zero);
      } else if (input.at(i) == zero) {
        input.Set(i, zero ^ 1);
      }
    }
  } else if (kind == kProd && IsInteger(type.dtype)) {
    // Even factors would soon make 0.
    for (int64_t i = 0; i < count; ++i) {
      input.data()[i * Width(type.dtype)] |= std::byte{1};
    }
  } else if (Uniform(rng, 0, 3) == 0 && !IsFloat(type.dtype) == positive) {
    // Many ties, and 64-bit means that stay in range.
    for (int64_t i = 0; i < count; ++i) input.Set(i, Uniform(rng, 0, 1));
  }
  if (Uniform(rng, 0, 3) == 0) input.SprinkleSpecials(rng);
  return input;
}

// Returns false if the spec does not apply to the type.
bool Compare(const ReduceSpec& spec, const TensorType& type, Rng& rng) {
  const absl::StatusOr<InferredTypes> inference = InferTypes(spec, {type});
  if (!inference.ok()) return false;
  const ReduceKind kind = spec.kind;
  SCOPED_TRACE(absl::StrCat("kind ", static_cast<int>(kind), " of ",
                            type.quantization ? "quantized " : "",
                            ToString(type), " over ", ToString(spec.axes)));
  const int64_t set_size = type.elements() / inference->outputs[0].elements();
  const bool picks = kind == kMax || kind == kMin;
  const double rtol =
      picks ? 0 : PromisedTolerance(inference->outputs[0].dtype);
  // Inexact arithmetic may land on the other side of a half. Small squares
  // are denormal in float16, and a logarithm can be near 0.
  const bool inexact = kind == kLogSumExp || kind == kProd;
  const double atol = type.quantization                              ? inexact
                      : kind == kLogSumExp                           ? rtol
                      : type.dtype == kFloat16 && !picks && rtol > 0 ? 6e-8
                                                                     : 0;
  CompareWithReference(spec, {InputFor(kind, type, set_size, rng)},
                       [&](const TestTensor& got, const TestTensor& want) {
                         EXPECT_TRUE(Close(got, want, rtol, atol));
                       });
  return true;
}

// Compares a random kind and type, on the given shape.
void CompareAny(const Dims& shape, const Dims& axes, Rng& rng) {
  while (true) {
    ReduceSpec spec{static_cast<ReduceKind>(Uniform(rng, 0, 13)), axes};
    spec.noop_with_empty_axes = true;
    spec.select_last_index = spec.kind >= kArgMax && rng() % 2 == 0;
    TensorType type{kAllDTypes[rng() % std::size(kAllDTypes)], shape};
    if (rng() % 4 == 0) type.dtype = kFloat32;
    if (rng() % 6 == 0) {
      type.dtype = OneOf(rng, {kUint8, kInt8, kInt16});
      type.quantization = {OneOf(rng, {0.013f, 0.25f}), 3};
      if (rng() % 2 == 0) spec.output_quantization = {0.7f, 100};
    }
    if (Compare(spec, type, rng)) return;
  }
}

TEST(ReduceAgreementTest, EveryKindOfEveryType) {
  Rng rng(1);
  for (int kind = 0; kind <= static_cast<int>(kArgMin); ++kind) {
    for (const DType dtype : kAllDTypes) {
      for (const Dims& shape :
           {Dims{67, 2}, Dims{67, 3}, Dims{67, 4}, Dims{5, 300}, Dims{6, 1101},
            Dims{2, 41, 3}, Dims{2, 301, 2}, Dims{1, 9, 270},
            Dims{1, 63, 270}}) {
        const ReduceSpec spec{static_cast<ReduceKind>(kind), {1}};
        Compare(spec, {dtype, shape}, rng);
        if (dtype == kUint8 || dtype == kInt8 || dtype == kInt16) {
          EXPECT_TRUE(Compare(spec, {dtype, shape, {{0.02f, 7}}}, rng));
        }
      }
    }
  }
}

TEST(ReduceAgreementTest, EveryShortLength) {
  Rng rng(2);
  for (int64_t length = 1; length <= 130; ++length) {
    for (int repeat = 0; repeat < 2; ++repeat) {
      CompareAny({Uniform(rng, 1, 70), length}, {1}, rng);
      CompareAny({Uniform(rng, 1, 3), Uniform(rng, 1, 20), length}, {1}, rng);
    }
  }
}

TEST(ReduceAgreementTest, RandomShapesAndAxes) {
  Rng rng(3);
  for (int round = 0; round < 500; ++round) {
    Dims shape(Uniform(rng, 0, 6));
    Dims axes;
    int64_t room = OneOf<int64_t>(rng, {300, 5000, 40'000});
    for (int64_t& length : shape) {
      length =
          Uniform(rng, 1, std::min(room, OneOf<int64_t>(rng, {4, 20, room})));
      room /= length;
    }
    std::ranges::shuffle(shape, rng);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (rng() % 2 == 0) axes.push_back(axis);
    }
    CompareAny(shape, axes, rng);
  }
}

// Long enough for several blocks, strips, pieces and tasks.
TEST(ReduceAgreementTest, LargeShapes) {
  Rng rng(4);
  for (const Dims& shape :
       {Dims{1, 300'007}, Dims{5, 40'001}, Dims{20'011, 5}, Dims{700, 150},
        Dims{1, 100'003, 3}, Dims{2, 3001, 21}, Dims{1, 1100, 257},
        Dims{2, 3, 16'385}, Dims{1, 140, 2049}}) {
    for (int repeat = 0; repeat < 2; ++repeat) CompareAny(shape, {1}, rng);
    Compare({OneOf(rng, {kSum, kMean, kLogSumExp}), {1}}, {kFloat32, shape},
            rng);
    Compare({.kind = OneOf(rng, {kArgMax, kArgMin}),
             .axes = {1},
             .select_last_index = rng() % 2 == 0},
            {OneOf(rng, {kUint8, kFloat16, kFloat32}), shape}, rng);
  }
}

}  // namespace
}  // namespace tensord::test
