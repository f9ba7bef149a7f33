// InferredTypes::table_bytes bounds what making a kernel takes and keeps.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/copy/concat.h"
#include "kernels/dft/dft.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/resize/resize.h"
#include "kernels/transpose/transpose.h"
#include "tests/kernels/limits/heap_meter.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

using enum DType;

// What any kernel may take besides its tables.
constexpr int64_t kFixedBytes = 16 << 10;

// Returns false if `spec` is not valid for `inputs`, or gives nothing or more
// than any server takes.
template <typename Spec>
bool ExpectBounded(const Spec& spec, TensorTypes inputs) {
  const absl::StatusOr<InferredTypes> inferred = InferTypes(spec, inputs);
  if (!inferred.ok()) return false;
  const int64_t bytes = inferred->outputs[0].bytes();
  if (bytes == 0 || std::max(bytes, inputs[0].bytes()) > INT32_MAX)
    return false;

  SCOPED_TRACE(ToString(inputs[0]) + " " + AttributesOf(spec).text());
  const auto check = [&](Backend backend) {
    KernelPtr kernel;
    const int64_t peak =
        PeakHeapBytes([&] { kernel = MakeKernel(spec, inputs, {backend}); });
    EXPECT_LE(peak, inferred->table_bytes + kFixedBytes) << kernel->name();
    EXPECT_LE(kernel->table_bytes(), inferred->table_bytes) << kernel->name();
  };
  // What oneDNN takes does not grow with the shape.
  ForEachImplementation([&](Backend backend) {
    if (backend == Backend::kSimd) check(backend);
  });
  check(Backend::kReference);
  return true;
}

// From 1 to 2^bits, with the short ones as likely as the long.
int64_t AnyLength(Rng& rng, int bits) {
  return Uniform(rng, 1, int64_t{1} << Uniform(rng, 1, bits));
}

TensorType AnyType(Rng& rng, int64_t rank, int bits) {
  TensorType type = {kAllDTypes[Uniform(rng, 0, std::size(kAllDTypes) - 1)]};
  while (type.rank() < rank) type.shape.push_back(AnyLength(rng, bits));
  return type;
}

TEST(HeapMeterTest, SeesWhatHasBeenFreedAgain) {
  EXPECT_GE(PeakHeapBytes([] { const std::vector<char> bytes(100'000); }),
            100'000);
}

TEST(TableBytesTest, Pools) {
  using enum PoolKind;
  Rng rng(1);
  for (int done = 0; done < 600 && !HasFailure();) {
    const int64_t rank = Uniform(rng, 1, 3);
    const int bits = OneOf(rng, {6, 26 / (static_cast<int>(rank) + 1) + 3});
    PoolSpec spec = {
        .kind = OneOf(rng, {kMax, kAverage, kAverage, kRms, kArgMax}),
        .layout = OneOf(
            rng, {PoolLayout::kChannelsFirst, PoolLayout::kChannelsLast})};
    TensorType type = AnyType(rng, rank, bits);
    const bool adaptive = Uniform(rng, 0, 1) == 0;
    for (const int64_t length : type.shape) {
      if (adaptive) {
        spec.output_size.push_back(
            AnyLength(rng, 3) * length / AnyLength(rng, 4) + 1);
        continue;
      }
      const int64_t window = AnyLength(rng, OneOf(rng, {2, 8}));
      spec.window.push_back(window);
      spec.strides.push_back(AnyLength(rng, 3));
      spec.dilations.push_back(OneOf(rng, {1, 1, 1, 3}));
      spec.pads_begin.push_back(Uniform(rng, 0, window - 1));
      spec.pads_end.push_back(Uniform(rng, 0, window - 1));
    }
    const bool first = spec.layout == PoolLayout::kChannelsFirst;
    type.shape.insert(first ? type.shape.begin() : type.shape.end(),
                      AnyLength(rng, 6));
    type.shape.insert(type.shape.begin(), 1);
    done += ExpectBounded(spec, {type});
  }
}

TEST(TableBytesTest, PoolsAtTheirLimits) {
  EXPECT_TRUE(ExpectBounded(PoolSpec{.window = {2, 5}, .strides = {1, 7}},
                            {{kFloat32, {1, 1, 2, 60'000'000}}}));
  EXPECT_TRUE(ExpectBounded(
      PoolSpec{.kind = PoolKind::kAverage, .output_size = {1, 4000, 4000}},
      {{kUint8, {1, 1, 2, 6001, 6001}}}));
  EXPECT_TRUE(
      ExpectBounded(PoolSpec{.output_size = {1 << 21}}, {{kUint8, {1, 1, 3}}}));
}

// No two bands of these are in the same phase, but few differ in their windows.
TEST(TableBytesTest, AdaptivePoolsOfLargeImagesHaveSmallTables) {
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kAverage}) {
    const PoolSpec spec = {.kind = kind, .output_size = {7085, 7085}};
    const TensorType image = {kUint8, {1, 1, 7087, 7087}};
    const KernelPtr kernel = MakeKernel(spec, {image}, {});
    EXPECT_THAT(kernel->name(), ::testing::StartsWith("simd:"));
    EXPECT_LT(kernel->table_bytes(), 4 << 20);
    EXPECT_LT(InferTypes(spec, {image})->table_bytes, 16 << 20);
  }
}

TEST(TableBytesTest, OrdinaryPoolsReserveLittle) {
  const PoolSpec spec = {.window = {3, 3},
                         .strides = {2, 2},
                         .pads_begin = {1, 1},
                         .pads_end = {1, 1}};
  EXPECT_LT(InferTypes(spec, {{kFloat32, {64, 64, 112, 112}}})->table_bytes,
            64 << 10);
  const PoolSpec moving = {.window = {1001},
                           .padding = PoolPadding::kSameUpper};
  EXPECT_LT(InferTypes(moving, {{kFloat32, {1, 2, 100'000}}})->table_bytes,
            256 << 10);
}

TEST(TableBytesTest, Transposes) {
  Rng rng(1);
  for (int done = 0; done < 300 && !HasFailure();) {
    const TensorType type =
        AnyType(rng, Uniform(rng, 2, 6), OneOf(rng, {3, 5, 12}));
    TransposeSpec spec = {Dims(type.rank())};
    std::iota(spec.perm.begin(), spec.perm.end(), 0);
    std::ranges::shuffle(spec.perm, rng);
    done += ExpectBounded(spec, {type});
  }
}

TEST(TableBytesTest, Pads) {
  Rng rng(1);
  for (int done = 0; done < 300 && !HasFailure();) {
    const TensorType type =
        AnyType(rng, Uniform(rng, 1, 4), OneOf(rng, {3, 5, 12}));
    PadSpec spec = {.mode = static_cast<PadMode>(Uniform(rng, 0, 4)),
                    .repeat_mirror = true};
    for (int axis = 0; axis < type.rank(); ++axis) {
      spec.begin.push_back(AnyLength(rng, 6) - 1);
      spec.end.push_back(AnyLength(rng, 3) - 1);
    }
    done += ExpectBounded(spec, {type});
  }
}

TEST(TableBytesTest, Resizes) {
  Rng rng(1);
  for (int done = 0; done < 200 && !HasFailure();) {
    const TensorType type = AnyType(rng, Uniform(rng, 1, 3), 8);
    ResizeSpec spec = {
        .mode = OneOf(rng, {ResizeMode::kNearest, ResizeMode::kLinear,
                            ResizeMode::kCubic}),
        .antialias = Uniform(rng, 0, 1) == 0};
    for (const int64_t length : type.shape) {
      spec.shape.push_back(OneOf(rng, {length, AnyLength(rng, 8)}));
    }
    done += ExpectBounded(spec, {type});
  }
}

TEST(TableBytesTest, FourierTransforms) {
  EXPECT_TRUE(ExpectBounded(DftSpec{}, {{kFloat32, {DftSpec::kMaxLength, 1}}}));
}

TEST(TableBytesTest, Concatenations) {
  for (const int parts : {2, 16, 60'000}) {
    const std::vector<TensorType> inputs(parts, {kUint8, {1000, 3}});
    EXPECT_TRUE(ExpectBounded(ConcatSpec{1}, inputs));
  }
}

}  // namespace
}  // namespace tensord::test
