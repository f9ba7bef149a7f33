#include "kernels/simd/convert.h"

#include <cstdint>
#include <numeric>

#include "gtest/gtest.h"
#include "kernels/core/element.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

void ExpectWidensExactly(const TestTensor& narrow) {
  const TensorType type{DType::kFloat32, narrow.type().shape};
  const TestTensor want = TestTensor::Of(type, narrow.values());
  ForEachImplementation([&](Backend) {
    const TestTensor got(type);
    simd::WidenToFloat(narrow.type().dtype, narrow.data(), type.elements(),
                       reinterpret_cast<float*>(got.data()));
    EXPECT_TRUE(Close(got, want, 0)) << ToString(narrow.type());
  });
}

void ExpectNarrowsToNearest(const TestTensor& wide, DType dtype) {
  const TensorType type{dtype, wide.type().shape};
  const TestTensor want(type);
  for (int64_t i = 0; i < type.elements(); ++i) {
    VisitDType(dtype, [&]<typename T>() {
      if constexpr (AnyFloat<T>) {
        reinterpret_cast<T*>(want.data())[i] = RoundTo<T>(wide.at(i));
      }
    });
  }
  ForEachImplementation([&](Backend) {
    const TestTensor got(type);
    simd::NarrowFromFloat(dtype, reinterpret_cast<const float*>(wide.data()),
                          type.elements(), got.data());
    EXPECT_TRUE(Close(got, want, 0)) << ToString(type);
  });
}

TestTensor EveryPattern(DType dtype) {
  TestTensor tensor({dtype, {1 << 16}});
  auto* bits = reinterpret_cast<uint16_t*>(tensor.data());
  std::iota(bits, bits + (1 << 16), 0);
  return tensor;
}

TEST(ConvertTest, TakesEveryLength) {
  using enum DType;
  Rng rng(1);
  for (int64_t n = 0; n < 70; ++n) {
    for (DType dtype :
         {kUint8, kInt8, kUint16, kInt16, kFloat16, kBfloat16, kFloat32}) {
      ExpectWidensExactly(TestTensor::RandomBits({dtype, {n}}, rng));
      if (!IsFloat(dtype)) continue;
      ExpectNarrowsToNearest(TestTensor::RandomBits({kFloat32, {n}}, rng),
                             dtype);
    }
  }
}

TEST(ConvertTest, WidensEveryHalfFloat) {
  ExpectWidensExactly(EveryPattern(DType::kFloat16));
  ExpectWidensExactly(EveryPattern(DType::kBfloat16));
}

TEST(ConvertTest, RoundsEveryTieToEven) {
  for (DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    const TestTensor all = EveryPattern(dtype);
    TestTensor ties({DType::kFloat32, {(1 << 16) - 1}});
    for (int64_t i = 0; i < ties.type().elements(); ++i) {
      ties.Set(i, (all.at(i) + all.at(i + 1)) / 2);
    }
    ExpectNarrowsToNearest(ties, dtype);
  }
}

}  // namespace
}  // namespace tensord::test
