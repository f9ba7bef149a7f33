// Makes a Loop of a function of vectors. Include it after hwy/highway.h.

#if defined(TENSORD_KERNELS_ELEMENTWISE_MAP_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_ELEMENTWISE_MAP_INL_H_
#undef TENSORD_KERNELS_ELEMENTWISE_MAP_INL_H_
#else
#define TENSORD_KERNELS_ELEMENTWISE_MAP_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

// The Loop that stores `Function::Apply(d, a, b, c)`, where `d` is the tag of
// the result. The widest of the types fills a vector. An operand that Apply()
// ignores is never loaded.
template <class Function, typename Out, typename A = Out, typename B = A>
void Map(void* out, int64_t count, const void* a, const void* b,
         const void* c) {
  constexpr size_t kWidest = std::max({sizeof(Out), sizeof(A), sizeof(B)});
  using D = hn::Rebind<Out, hn::ScalableTag<hwy::UnsignedFromSize<kWidest>>>;
  const hn::Rebind<A, D> da;
  const hn::Rebind<B, D> db;
  for (int64_t i = 0; i < count; i += hn::Lanes(D())) {
    hn::StoreU(Function::Apply(D(), hn::LoadU(da, static_cast<const A*>(a) + i),
                               hn::LoadU(db, static_cast<const B*>(b) + i),
                               hn::LoadU(db, static_cast<const B*>(c) + i)),
               D(), static_cast<Out*>(out) + i);
  }
}

// A Loop of one FLOAT32 operand, which takes any count. A long formula waits on
// its own steps, so four vectors go through it abreast.
template <class Function>
HWY_FLATTEN void MapAbreast(void* out, int64_t count, const void* a,
                            const void*, const void*) {
  const hn::ScalableTag<float> d;
  const int64_t lanes = hn::Lanes(d);
  const auto* from = static_cast<const float*>(a);
  auto* to = static_cast<float*>(out);
  const auto apply = [&](auto x)
                         HWY_ATTR { return Function::Apply(d, x, x, x); };
  for (; count >= 4 * lanes;
       count -= 4 * lanes, from += 4 * lanes, to += 4 * lanes) {
    const auto y0 = apply(hn::LoadU(d, from));
    const auto y1 = apply(hn::LoadU(d, from + lanes));
    const auto y2 = apply(hn::LoadU(d, from + 2 * lanes));
    const auto y3 = apply(hn::LoadU(d, from + 3 * lanes));
    hn::StoreU(y0, d, to);
    hn::StoreU(y1, d, to + lanes);
    hn::StoreU(y2, d, to + 2 * lanes);
    hn::StoreU(y3, d, to + 3 * lanes);
  }
  for (; count > 0; count -= lanes, from += lanes, to += lanes) {
    hn::StoreN(apply(hn::LoadN(d, from, count)), d, to, count);
  }
}

// 1 where `mask`, of vectors like V, is set and 0 elsewhere, as bytes.
template <class V, class D, class M>
HWY_INLINE hn::Vec<D> ToBools(D d, M mask) {
  const hn::RebindToUnsigned<hn::DFromV<V>> du;
  const auto ones =
      hn::IfThenElseZero(hn::RebindMask(du, mask), hn::Set(du, 1));
  if constexpr (sizeof(hn::TFromV<V>) == 1) {
    return ones;
  } else {
    return hn::TruncateTo(d, ones);
  }
}

}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_ELEMENTWISE_MAP_INL_H_
