#include <cmath>
#include <limits>

#include "gtest/gtest.h"
#include "tests/kernels/simd/vector_math.h"
#include "tests/kernels/support/run_kernel.h"

namespace tensord::test {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

float Exp(float x) { return VectorMath(x, 0).exp; }

TEST(MathTest, ExpIsWithinThreeUlp) {
  ForEachImplementation([](Backend) {
    for (int i = -110'000; i <= 88'722; ++i) {
      const float x = i / 1000.0f;
      const double want = std::exp(double{x});
      const float nearest = static_cast<float>(want);
      const double ulp = std::nextafter(nearest, kInf) - nearest;
      ASSERT_NEAR(Exp(x), want, 3 * ulp) << x;
    }
  });
}

TEST(MathTest, ExpOfSpecialValues) {
  ForEachImplementation([](Backend) {
    EXPECT_EQ(Exp(0), 1);
    for (float x : {88.73f, 1e30f, kInf}) EXPECT_EQ(Exp(x), kInf) << x;
    for (float x : {-104.0f, -1e30f, -kInf}) EXPECT_EQ(Exp(x), 0) << x;
    EXPECT_TRUE(std::isnan(Exp(kNan)));
  });
}

TEST(MathTest, ExtremesKeepNanFromEitherSide) {
  ForEachImplementation([](Backend) {
    EXPECT_EQ(VectorMath(-kInf, 2).max, 2);
    EXPECT_EQ(VectorMath(2, -kInf).min, -kInf);
    for (MathResults got : {VectorMath(kNan, 1), VectorMath(1, kNan)}) {
      EXPECT_TRUE(std::isnan(got.max));
      EXPECT_TRUE(std::isnan(got.min));
    }
  });
}

}  // namespace
}  // namespace tensord::test
