// Every implementation against the reference.

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/pool/pool.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;
using enum PoolKind;
using enum PoolLayout;

bool OneIn(Rng& rng, int count) { return Uniform(rng, 1, count) == 1; }

std::string Describe(const PoolSpec& spec, const TensorType& type) {
  return absl::StrCat(
      "kind ", spec.kind, " of ", ToString(type), ", layout ", spec.layout,
      ", window ", ToString(spec.window), ", strides ", ToString(spec.strides),
      ", dilations ", ToString(spec.dilations), ", pads ",
      ToString(spec.pads_begin), ToString(spec.pads_end), ", output_size ",
      ToString(spec.output_size), ", ceil_mode ", spec.ceil_mode,
      ", count_padding ", spec.count_padding, ", p ", spec.p.value_or(0),
      ", activation ", spec.activation);
}

// Elements for which `kind` is well-conditioned.
TestTensor InputFor(PoolKind kind, const TensorType& type, Rng& rng) {
  TestTensor input = kind == kAverage ? TestTensor::Random(type, rng, 0.5, 8)
                                      : TestTensor::Random(type, rng, -8, 8);
  if (kind == kArgMax && OneIn(rng, 2)) {
    for (int64_t i = 0; i < type.elements(); ++i) {
      input.Set(i, Uniform(rng, 0, 1));  // Many ties.
    }
  } else if (kind == kMax && OneIn(rng, 2)) {
    input = TestTensor::Random(type, rng, -9, -1);  // A padded 0 would win.
  }
  if (OneIn(rng, 3)) input.SprinkleSpecials(rng);
  return input;
}

class PoolAgreement : public ::testing::Test {
 protected:
  // Compares a random kind and type with the windows of `spec`. Returns false
  // if those do not fit the shape.
  bool CompareAny(const PoolSpec& spec, int64_t batch, int64_t channels,
                  const Dims& lengths) {
    TensorType type = {kFloat32, lengths};
    type.shape.insert(
        spec.layout == kChannelsFirst ? type.shape.begin() : type.shape.end(),
        channels);
    type.shape.insert(type.shape.begin(), batch);
    const absl::StatusOr<InferredTypes> inference = InferTypes(spec, {type});
    if (!inference.ok() || inference->work == 0 || inference->work > kMaxWork) {
      return false;
    }
    PoolSpec chosen;
    do {
      chosen = WithAnyKind(spec);
      SetAnyDType(type);
    } while (!InferTypes(chosen, {type}).ok());
    Compare(chosen, type);
    return true;
  }

  void Compare(const PoolSpec& spec, const TensorType& type) {
    SCOPED_TRACE(Describe(spec, type));
    const bool exact = spec.kind == kMax || spec.kind == kArgMax;
    const double rtol = exact ? 0 : PromisedTolerance(type.dtype);
    // Small results are denormal in float16.
    const double atol = !exact && type.dtype == kFloat16 ? 6e-8 : 0;
    CompareWithReference(spec, {InputFor(spec.kind, type, rng_)},
                         [&](const TestTensor& got, const TestTensor& want) {
                           EXPECT_TRUE(Close(got, want, rtol, atol));
                         });
    names_.insert(MakeKernel(spec, {type}, {Backend::kSimd})->name());
  }

  // Windows of up to `longest` cells on each of `rank` axes.
  PoolSpec AnyWindows(int64_t rank, int64_t longest) {
    PoolSpec spec = {.layout = AnyLayout(), .ceil_mode = OneIn(rng_, 3)};
    for (int64_t i = 0; i < rank; ++i) {
      const int64_t window = Uniform(rng_, 1, longest);
      spec.window.push_back(window);
      spec.strides.push_back(OneOf<int64_t>(
          rng_, {1, 1, 2, 3, window, Uniform(rng_, 1, longest)}));
      spec.dilations.push_back(OneIn(rng_, 5) ? Uniform(rng_, 2, 4) : 1);
      spec.pads_begin.push_back(Uniform(rng_, 0, window - 1));
      spec.pads_end.push_back(Uniform(rng_, 0, window - 1));
    }
    return spec;
  }

  Dims AnyLengths(int64_t rank, int64_t longest) {
    Dims lengths(rank);
    for (int64_t& length : lengths) length = Uniform(rng_, 1, longest);
    return lengths;
  }

  PoolLayout AnyLayout() {
    return OneOf(rng_, {kChannelsFirst, kChannelsLast});
  }

  int64_t AnyChannels() {
    return OneIn(rng_, 2) ? Uniform(rng_, 1, 4) : Uniform(rng_, 5, 80);
  }

  Rng rng_{1};
  std::set<std::string> names_;

 private:
  static constexpr int64_t kMaxWork = 3'000'000;

  PoolSpec WithAnyKind(PoolSpec spec) {
    spec.kind = OneOf(rng_, {kMax, kMax, kAverage, kAverage, kAverage, kLp, kLp,
                             kRms, kArgMax});
    spec.count_padding = OneIn(rng_, 3);
    if (spec.kind == kLp) spec.p = OneOf(rng_, {0.4, 0.7, 1., 2., 2.5, 3.});
    if (OneIn(rng_, 5)) {
      spec.activation = static_cast<Activation>(Uniform(rng_, 1, 3));
    }
    return spec;
  }

  void SetAnyDType(TensorType& type) {
    type.dtype = OneIn(rng_, 3)
                     ? OneOf(rng_, {kFloat32, kFloat32, kUint8})
                     : kAllDTypes[Uniform(rng_, 0, std::size(kAllDTypes) - 1)];
    type.quantization = std::nullopt;
    if (IsInteger(type.dtype) && Width(type.dtype) == 1 && OneIn(rng_, 2)) {
      type.quantization = {0.05f, static_cast<int32_t>(Uniform(rng_, 0, 127))};
    }
  }
};

TEST_F(PoolAgreement, ShortWindows) {
  for (int done = 0; done < 500 && !HasFailure();) {
    const int64_t rank = Uniform(rng_, 1, 3);
    done += CompareAny(AnyWindows(rank, 5), Uniform(rng_, 1, 2), AnyChannels(),
                       AnyLengths(rank, 60 / (rank * rank) + 2));
  }
  EXPECT_THAT(names_, ::testing::IsSupersetOf(
                          {"simd:pool:runs", "simd:pool:shuffles"}));
}

TEST_F(PoolAgreement, SquareWindowsOfTwoAndThree) {
  for (int done = 0; done < 300 && !HasFailure();) {
    const int64_t side = Uniform(rng_, 2, 3);
    const int64_t stride = Uniform(rng_, 1, 3);
    const Dims pads(2, Uniform(rng_, 0, 1));
    done += CompareAny({.layout = AnyLayout(),
                        .window = {side, side},
                        .strides = {stride, stride},
                        .pads_begin = pads,
                        .pads_end = pads},
                       1, AnyChannels(),
                       {Uniform(rng_, 2, 7), Uniform(rng_, 2, 70)});
  }
}

TEST_F(PoolAgreement, StridesOfTwoAlongLinesOfEveryLength) {
  for (int done = 0; done < 600 && !HasFailure();) {
    const int64_t rank = Uniform(rng_, 1, 2);
    PoolSpec spec = AnyWindows(rank, 3);
    spec.layout = kChannelsFirst;
    spec.strides.assign(rank, 2);
    Dims lengths = AnyLengths(rank, 6);
    lengths.back() = 1 + done / 4;
    done += CompareAny(spec, 1, Uniform(rng_, 1, 3), lengths);
  }
  EXPECT_THAT(names_, ::testing::Contains("simd:pool:halves"));
}

TEST_F(PoolAgreement, LinesThatShareAVector) {
  for (int done = 0; done < 300 && !HasFailure();) {
    done += CompareAny(AnyWindows(1, 5), Uniform(rng_, 1, 40),
                       Uniform(rng_, 1, 3), AnyLengths(1, 9));
  }
}

TEST_F(PoolAgreement, LongWindows) {
  for (int done = 0; done < 250 && !HasFailure();) {
    const int64_t rank = Uniform(rng_, 1, 2);
    done += CompareAny(AnyWindows(rank, rank == 1 ? 200 : 24), 1, AnyChannels(),
                       AnyLengths(rank, rank == 1 ? 400 : 40));
  }
  EXPECT_THAT(names_,
              ::testing::IsSupersetOf(
                  {"simd:pool:across", "simd:pool:ladder", "simd:pool:scan"}));
}

TEST_F(PoolAgreement, WideMaximaOfSmallPlanes) {
  for (int done = 0; done < 80 && !HasFailure();) {
    PoolSpec spec = AnyWindows(2, done % 8 == 0 ? 30 : 13);
    spec.kind = kMax;
    spec.layout = kChannelsFirst;
    spec.strides = spec.dilations = {1, 1};
    const TensorType type = {
        kFloat32,
        {1, Uniform(rng_, 1, 3), Uniform(rng_, 2, 20), Uniform(rng_, 8, 33)}};
    const absl::StatusOr<InferredTypes> inferred = InferTypes(spec, {type});
    if (!inferred.ok() || inferred->work == 0) continue;
    Compare(spec, type);
    ++done;
  }
  EXPECT_THAT(names_, ::testing::Contains("simd:pool:planes"));
}

TEST_F(PoolAgreement, GlobalAndAdaptive) {
  for (int done = 0; done < 250 && !HasFailure();) {
    const int64_t rank = Uniform(rng_, 1, 3);
    PoolSpec spec = {.layout = AnyLayout()};
    if (!OneIn(rng_, 3)) spec.output_size = AnyLengths(rank, 9);
    done += CompareAny(spec, Uniform(rng_, 1, 2), AnyChannels(),
                       AnyLengths(rank, 130 / (rank * rank)));
  }
}

// Tiles meet in the middle of a plane, and threads take several each.
TEST_F(PoolAgreement, LargePlanes) {
  for (int done = 0; done < 40 && !HasFailure();) {
    const int64_t rank = Uniform(rng_, 1, 3);
    const int64_t channels = AnyChannels();
    Dims lengths = AnyLengths(rank, 30);
    lengths[0] = 1;
    lengths[0] =
        Uniform(rng_, 40'000, 150'000) / channels / Product(lengths) + 1;
    PoolSpec spec = AnyWindows(rank, OneOf(rng_, {3, 12}));
    if (OneIn(rng_, 4)) {
      spec = {.layout = spec.layout, .output_size = AnyLengths(rank, 9)};
      spec.output_size[0] = Uniform(rng_, 1, lengths[0]);
    }
    done += CompareAny(spec, 1, channels, lengths);
  }
}

// The loops take these in pieces, so that they can stop in between.
TEST_F(PoolAgreement, TilesFarLargerThanTheCache) {
  for (const PoolKind kind : {kMax, kAverage}) {
    Compare({kind, kChannelsLast, {4}, {2}}, {kFloat32, {1, 6, 600'001}});
    Compare({kind, kChannelsFirst, {2, 40}, {1, 37}, {1, 2}},
            {kFloat32, {1, 1, 2, 400'001}});
    Compare({kind, kChannelsFirst, {1, 2, 2}, {2, 2, 2}},
            {kFloat32, {1, 1, 3, 1200, 250}});
    Compare({kind, kChannelsFirst, {2, 1, 2}, {1, 2, 1}},
            {kFloat32, {1, 1, 2, 70'001, 3}});
  }
}

TEST_F(PoolAgreement, AdaptiveBandsInEveryPhase) {
  for (const PoolKind kind : {kMax, kAverage}) {
    Compare({.kind = kind, .output_size = {211, 1000}},
            {kFloat32, {1, 1, 293, 1201}});
  }
}

TEST_F(PoolAgreement, WhatOnednnTakes) {
  for (int done = 0; done < 60 && !HasFailure();) {
    const int64_t rank = Uniform(rng_, 1, 3);
    PoolSpec spec = AnyWindows(rank, 4);
    spec.layout = kChannelsLast;
    spec.kind = OneOf(rng_, {kMax, kAverage});
    spec.count_padding = spec.kind == kAverage && OneIn(rng_, 2);
    TensorType type = {
        spec.kind == kMax ? OneOf(rng_, {kUint8, kInt8}) : kFloat32,
        AnyLengths(rank + 1, 8)};
    type.shape.push_back(AnyChannels());
    const absl::StatusOr<InferredTypes> inference = InferTypes(spec, {type});
    if (!inference.ok() || inference->work == 0) continue;
    Compare(spec, type);
    done += MakeKernel(spec, {type}, {Backend::kOnednn})
                ->name()
                .starts_with("onednn:");
  }
}

}  // namespace
}  // namespace tensord::test
