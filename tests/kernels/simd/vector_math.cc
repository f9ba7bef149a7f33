#include "tests/kernels/simd/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/kernels/simd/vector_math.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::test::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

MathResults Compute(float a, float b) {
  const hn::ScalableTag<float> d;
  return {hn::GetLane(math::Exp(hn::Set(d, a))),
          hn::GetLane(math::MaxOrNan(hn::Set(d, a), hn::Set(d, b))),
          hn::GetLane(math::MinOrNan(hn::Set(d, a), hn::Set(d, b)))};
}

}  // namespace tensord::test::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::test {

HWY_EXPORT(Compute);

MathResults VectorMath(float a, float b) {
  return HWY_DYNAMIC_DISPATCH(Compute)(a, b);
}

}  // namespace tensord::test
#endif
