// The codecs of maxima and arg-maxima, and clamping, which shares their keys.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/pool/codec.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool/max_codec.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/pool/codec-inl.h"
#include "kernels/pool/combine-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {
namespace {

// Maps the bits of an element to a signed key of the same width and order, and
// back. A float's negative NaNs would sort first; taking off their number wraps
// them round to the top, beside the positive ones.
template <typename Key>
class Keys {
 public:
  using Stored = Key;
  static constexpr double kCycles = 2;

  HWY_INLINE explicit Keys(DType dtype)
      : flip_negative_(
            hn::Set(Tag<Key>(), IsFloat(dtype) ? hwy::HighestValue<Key>() : 0)),
        flip_(hn::Set(Tag<Key>(), IsFloat(dtype) || IsSignedInteger(dtype)
                                      ? 0
                                      : hwy::LowestValue<Key>())),
        nans_(hn::Set(Tag<Key>(), NegativeNans(dtype))) {}
  HWY_INLINE explicit Keys(const Encoding& encoding) : Keys(encoding.dtype) {}

  // Adding `flip_` flips the top bit too, so it joins `nans_` in one constant.
  HWY_INLINE Vec<Key> Encode(Vec<Key> bits) const {
    return hn::Add(Flip(bits), hn::Sub(flip_, nans_));
  }
  HWY_INLINE Vec<Key> Decode(Vec<Key> key) const {
    return Flip(hn::Sub(key, hn::Sub(flip_, nans_)));
  }

  // The key of the largest value that is not NaN.
  HWY_INLINE Vec<Key> Largest() const {
    return hn::Sub(hn::Set(Tag<Key>(), hwy::HighestValue<Key>()),
                   hn::Add(nans_, nans_));
  }

  HWY_INLINE Vec<Key> operator()(const Key* in, int64_t) const {
    return Encode(hn::LoadU(Tag<Key>(), in));
  }

 private:
  static Key NegativeNans(DType dtype) {
    return VisitDType(dtype, []<typename T>() -> Key {
      if constexpr (AnyFloat<T> && sizeof(T) == sizeof(Key)) {
        return hwy::MantissaMask<T>();
      }
      return 0;
    });
  }

  HWY_INLINE Vec<Key> Flip(Vec<Key> bits) const {
    return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), flip_negative_));
  }

  Vec<Key> flip_negative_;
  Vec<Key> flip_;
  Vec<Key> nans_;
};

// Makes values of keys, or with kClamps, clamps values.
template <typename Key, bool kClamps>
struct KeySink {
  using In = Key;
  using Out = Key;
  static constexpr int64_t kStep = kLanes<Key>;

  HWY_INLINE explicit KeySink(const Decoding& decoding) : keys(decoding.dtype) {
    Key bounds[2];
    hwy::CopyBytes<sizeof(bounds)>(decoding.bounds, bounds);
    low = keys.Encode(hn::Set(Tag<Key>(), bounds[0]));
    high = keys.Encode(hn::Set(Tag<Key>(), bounds[1]));
  }

  HWY_INLINE void operator()(const Key* in, int64_t i, Key* out) const {
    auto v = hn::LoadU(Tag<Key>(), in + i);
    if constexpr (kClamps) {
      v = keys.Encode(v);
      v = hn::IfThenElse(hn::Gt(v, keys.Largest()), v,
                         hn::Min(hn::Max(v, low), high));
    }
    hn::StoreU(keys.Decode(v), Tag<Key>(), out + i);
  }

  Keys<Key> keys;
  Vec<Key> low;
  Vec<Key> high;
};

template <typename Key, Use kUse>
Codec KeyCodec(DType key) {
  return {.microkernels = MaxMicrokernels(key),
          .encode = DirectLoopsOf<Max<Key>, Keys<Key>, kUse>(),
          .decode = kConversion<KeySink<Key, /*kClamps=*/false>>};
}

Codec MaxCodec(DType dtype) {
  if (Width(dtype) == 1 || IsSignedInteger(dtype) || dtype == DType::kFloat32) {
    return {.microkernels =
                MaxMicrokernels(dtype == DType::kBool ? DType::kUint8 : dtype)};
  }
  if (Width(dtype) == 2) return KeyCodec<int16_t, Use::kCommon>(DType::kInt16);
  if (Width(dtype) == 4) return KeyCodec<int32_t, Use::kRare>(DType::kInt32);
  return KeyCodec<int64_t, Use::kRare>(DType::kInt64);
}

Conversion ClampConversion(DType dtype) {
  return VisitWidth(Width(dtype), []<typename T>() {
    return kConversion<KeySink<hwy::MakeSigned<T>, /*kClamps=*/true>>;
  });
}

using Halves = hn::Rebind<int32_t, Tag<int64_t>>;

// Loads keys that are equal for equal values: both zeros, or any two NaNs.
template <typename T, bool kIsBool>
HWY_INLINE hn::Vec<Halves> LoadRanks(const T* in) {
  const Halves d;
  if constexpr (AnyFloat<T>) {
    const auto bits =
        hn::BitCast(d, math::LoadAsFloat(hn::RebindToFloat<Halves>(), in));
    const auto magnitude = hn::And(bits, hn::Set(d, 0x7FFFFFFF));
    const auto nan = hn::Set(d, 0x7F800001);
    return hn::IfThenElse(hn::Lt(magnitude, nan),
                          hn::IfNegativeThenNegOrUndefIfZero(
                              hn::Or(bits, hn::Set(d, 1)), magnitude),
                          nan);
  } else {
    const auto stored = hn::LoadU(hn::Rebind<T, Halves>(), in);
    if constexpr (sizeof(T) == 4) {
      return hn::Xor(hn::BitCast(d, stored),
                     hn::Set(d, std::is_signed_v<T> ? 0 : INT32_MIN));
    } else if constexpr (kIsBool) {
      return hn::Min(hn::PromoteTo(d, stored), hn::Set(d, 1));
    } else {
      return hn::PromoteTo(d, stored);
    }
  }
}

constexpr int64_t kOffsetMask = 0xFFFFFFFF;

template <typename T, bool kIsBool = false>
struct RanksAndOffsets {
  using Stored = T;
  static constexpr double kCycles = AnyFloat<T> ? 5 : 3;

  HWY_INLINE explicit RanksAndOffsets(const Encoding&) {}
  HWY_INLINE Vec<int64_t> operator()(const T* in, int64_t offset) const {
    const Tag<int64_t> d;
    const auto ranks = hn::PromoteTo(d, LoadRanks<T, kIsBool>(in));
    return hn::Add(hn::ShiftLeft<32>(ranks),
                   hn::Sub(hn::Set(d, kOffsetMask - offset), hn::Iota(d, 0)));
  }
};

struct OffsetSink {
  using In = int64_t;
  using Out = int64_t;
  static constexpr int64_t kStep = kLanes<In>;

  HWY_INLINE explicit OffsetSink(const Decoding&) {}
  HWY_INLINE void operator()(const In* in, int64_t i, Out* out) const {
    const Tag<In> d;
    hn::StoreU(hn::AndNot(hn::LoadU(d, in + i), hn::Set(d, kOffsetMask)), d,
               out + i);
  }
};

Codec ArgMaxCodec(DType dtype) {
  const auto encode = VisitDType(dtype, [&]<typename T>() -> DirectLoops {
    if (dtype == DType::kBool) {
      return DirectLoopsOf<Max<int64_t>, RanksAndOffsets<uint8_t, true>,
                           Use::kRare>();
    }
    if constexpr (sizeof(T) <= 4) {
      constexpr Use kUse =
          std::is_same_v<T, float> ? Use::kOccasional : Use::kRare;
      return DirectLoopsOf<Max<int64_t>, RanksAndOffsets<T>, kUse>();
    }
    return {};
  });
  return {.microkernels = MaxMicrokernels(DType::kInt64),
          .encode = encode,
          .decode = kConversion<OffsetSink>};
}

}  // namespace
}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::pool {

HWY_EXPORT(MaxCodec);
HWY_EXPORT(ArgMaxCodec);
HWY_EXPORT(ClampConversion);

Codec MaxCodec(DType dtype) { return HWY_DYNAMIC_DISPATCH(MaxCodec)(dtype); }

Codec ArgMaxCodec(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ArgMaxCodec)(dtype);
}

Conversion ClampConversion(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ClampConversion)(dtype);
}

}  // namespace tensord::pool
#endif
