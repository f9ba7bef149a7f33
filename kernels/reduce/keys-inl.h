// The operation of source-inl.h that finds the largest key. See keys.h.

#if defined(TENSORD_KERNELS_REDUCE_KEYS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_REDUCE_KEYS_INL_H_
#undef TENSORD_KERNELS_REDUCE_KEYS_INL_H_
#else
#define TENSORD_KERNELS_REDUCE_KEYS_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "kernels/reduce/keys.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Key, bool kIsFloat>
class LargestKey {
 public:
  using In = Key;
  using Lane = Key;
  using D = hn::ScalableTag<Key>;
  using V = hn::Vec<D>;

  static constexpr bool kComparesFloats = kIsFloat && sizeof(Key) >= 4;

  explicit LargestKey(const KeyCode& code)
      : mask_(Splat(code.mask)),
        flip_(Splat(code.flip)),
        nans_(Splat(code.nans)),
        flips_(code.flip != 0) {}

  HWY_INLINE V Load(const Key* in) const { return KeysOf(hn::LoadU(D(), in)); }

  // Floats that the processor can compare need only their winner's key. Which
  // of two zeros or NaNs that is depends on their places.
  HWY_INLINE V LoadFour(const Key* in, int64_t step) const
    requires kComparesFloats
  {
    const hn::RebindToFloat<D> df;
    hn::Vec<decltype(df)> v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k)
      v[k] = hn::BitCast(df, hn::LoadU(D(), in + k * step));
    const auto nans =
        hn::Or(hn::IsEitherNaN(v[0], v[1]), hn::IsEitherNaN(v[2], v[3]));
    const auto winner = flips_
                            ? hn::Min(hn::Min(v[0], v[1]), hn::Min(v[2], v[3]))
                            : hn::Max(hn::Max(v[0], v[1]), hn::Max(v[2], v[3]));
    return KeysOf(hn::BitCast(D(), hn::Or(winner, hn::VecFromMask(df, nans))));
  }
  // What Misses() takes, for the lowest keys that count as columns' extremes.
  HWY_INLINE V Target(V thresholds) const {
    if constexpr (kComparesFloats) {
      return FlipNegatives(hn::Xor(hn::Add(thresholds, nans_), flip_));
    }
    return thresholds;
  }

  // Which elements are not their column's extreme. Any NaN is.
  HWY_INLINE hn::Mask<D> Misses(const Key* in, V target) const {
    if constexpr (kComparesFloats) {
      const hn::RebindToFloat<D> df;
      const auto x = hn::BitCast(df, hn::LoadU(D(), in));
      return hn::RebindMask(
          D(), hn::AndNot(hn::Eq(x, hn::BitCast(df, target)), hn::Eq(x, x)));
    } else {
      return hn::Lt(Load(in), target);
    }
  }

  static HWY_INLINE V Identity() { return Splat(hwy::LimitsMin<Key>()); }
  static HWY_INLINE V Combine(V a, V b) { return hn::Max(a, b); }

 private:
  static HWY_INLINE V Splat(int64_t value) {
    return hn::Set(D(), static_cast<Key>(value));
  }

  static HWY_INLINE V FlipNegatives(V bits) {
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits),
                                 Splat(hwy::LimitsMax<Key>())));
  }

  HWY_INLINE V KeysOf(V bits) const {
    if constexpr (kIsFloat) {
      return hn::Sub(hn::Xor(FlipNegatives(bits), flip_), nans_);
    } else {
      return hn::Xor(hn::And(bits, mask_), flip_);
    }
  }

  V mask_;
  V flip_;
  V nans_;
  bool flips_;
};

// Returns `visitor.template operator()<Op>()` for the operation on such keys.
template <typename Visitor>
auto VisitKeys(DType key, bool is_float, Visitor visitor) {
  const auto visit = [&]<typename Key>() {
    return is_float ? visitor.template operator()<LargestKey<Key, true>>()
                    : visitor.template operator()<LargestKey<Key, false>>();
  };
  if (key == DType::kInt64) return visit.template operator()<int64_t>();
  if (key == DType::kInt32) return visit.template operator()<int32_t>();
  if (key == DType::kInt16) return visit.template operator()<int16_t>();
  return visitor.template operator()<LargestKey<int8_t, false>>();
}

}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_REDUCE_KEYS_INL_H_
