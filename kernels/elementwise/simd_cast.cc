// Vector loops that convert and repeat elements.

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/core/element.h"
#include "kernels/elementwise/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/simd_cast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

struct ToBool {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Apply(D d, V a, V, V) {
    return ToBools<V>(d, hn::Not(hn::Eq(a, hn::Zero(hn::DFromV<V>()))));
  }
};

struct BetweenIntegers {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Apply(D d, V a, V, V) {
    constexpr int kGrowth =
        int{sizeof(hn::TFromD<D>)} - int{sizeof(hn::TFromV<V>)};
    if constexpr (kGrowth > 0) {
      return hn::PromoteTo(d, a);
    }
    if constexpr (kGrowth < 0) {
      return hn::TruncateTo(d, a);
    }
    if constexpr (kGrowth == 0) {
      return a;
    }
  }
};

struct ToFloat {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Apply(D d, V a, V, V) {
    if constexpr (sizeof(hn::TFromV<V>) == 8) {
      return hn::DemoteTo(d, a);
    } else {
      return hn::ConvertTo(d, a);
    }
  }
};

struct FromFloat {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Apply(D d, V a, V, V) {
    using To = hn::TFromD<D>;
    if constexpr (std::is_integral_v<To>) {
      a = hn::IfThenZeroElse(hn::IsNaN(a), a);
    }
    // Each of these saturates.
    if constexpr (sizeof(To) == 8) {
      return hn::PromoteTo(d, a);
    } else if constexpr (sizeof(To) == 4) {
      return hn::ConvertTo(d, a);
    } else if constexpr (HalfFloat<To>) {
      return hn::DemoteTo(d, a);
    } else {
      return hn::DemoteTo(d, hn::ConvertTo(hn::Rebind<int32_t, D>(), a));
    }
  }
};

template <typename From>
void Widen(void* out, int64_t count, const void* a, const void*, const void*) {
  const hn::ScalableTag<float> d;
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(math::LoadAsFloat(d, static_cast<const From*>(a) + i), d,
               static_cast<float*>(out) + i);
  }
}

template <typename From>
Loop FindFromInteger(DType to) {
  using Unsigned = std::make_unsigned_t<From>;
  if (to == DType::kBool) return Map<ToBool, uint8_t, Unsigned>;
  if (IsFloat(to)) return nullptr;
  return VisitWidth(Width(to), []<typename To>() -> Loop {
    if constexpr (std::is_signed_v<From> && sizeof(To) > sizeof(From)) {
      return Map<BetweenIntegers, std::make_signed_t<To>, From>;
    } else {
      return Map<BetweenIntegers, To, Unsigned>;
    }
  });
}

// Wide unsigned integers are rare, and most targets would emulate them.
template <typename T>
constexpr bool kConvertsWithFloat =
    !std::is_same_v<T, float> && !(std::is_unsigned_v<T> && sizeof(T) >= 4);

template <typename From>
Loop FindToFloat() {
  if constexpr (!kConvertsWithFloat<From>) {
    return nullptr;
  } else if constexpr (sizeof(From) <= 2) {
    return Widen<From>;
  } else {
    return Map<ToFloat, float, From>;
  }
}

Loop FindCast(DType from, DType to) {
  if (from == DType::kFloat32 && to != DType::kBool) {
    return VisitDType(to, []<typename To>() -> Loop {
      if constexpr (kConvertsWithFloat<To>) {
        return Map<FromFloat, To, float>;
      }
      return nullptr;
    });
  }
  return VisitDType(from, [&]<typename From>() -> Loop {
    if (to == DType::kFloat32) return FindToFloat<From>();
    if constexpr (std::is_integral_v<From>) {
      return FindFromInteger<From>(to);
    }
    if constexpr (std::is_floating_point_v<From>) {
      if (to == DType::kBool) return Map<ToBool, uint8_t, From>;
    }
    return nullptr;
  });
}

// Each run's last store spills into the next run, which overwrites it.
template <typename T, size_t kStoreBytes>
void RepeatElements(std::byte* out, int64_t count, const std::byte* in, int64_t,
                    int64_t times) {
  const hn::CappedTag<T, kStoreBytes / sizeof(T)> d;
  T* run = reinterpret_cast<T*>(out);
  for (int64_t item = 0; item < count; ++item, run += times) {
    T element;
    std::memcpy(&element, in + item * sizeof(T), sizeof(T));
    const auto copies = hn::Set(d, element);
    for (int64_t i = 0; i < times; i += hn::Lanes(d)) {
      hn::StoreU(copies, d, run + i);
    }
  }
}

void RepeatByDoubling(std::byte* out, int64_t count, const std::byte* in,
                      int64_t item_bytes, int64_t times) {
  const int64_t run_bytes = item_bytes * times;
  for (int64_t item = 0; item < count; ++item, out += run_bytes) {
    std::memcpy(out, in + item * item_bytes, item_bytes);
    for (int64_t done = item_bytes; done < run_bytes; done *= 2) {
      std::memcpy(out + done, out, std::min(done, run_bytes - done));
    }
  }
}

RepeatLoop ChooseRepeat(int64_t item_bytes, int64_t times) {
  if (item_bytes > 8 || 8 % item_bytes != 0) return RepeatByDoubling;
  return VisitWidth(item_bytes, [&]<typename T>() -> RepeatLoop {
    return item_bytes * times <= 16 ? RepeatElements<T, 16>
                                    : RepeatElements<T, kBlock>;
  });
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

HWY_EXPORT(FindCast);
HWY_EXPORT(ChooseRepeat);

Loop FindSimdCastLoop(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(FindCast)(from, to);
}

RepeatLoop ChooseRepeatLoop(int64_t item_bytes, int64_t times) {
  return HWY_DYNAMIC_DISPATCH(ChooseRepeat)(item_bytes, times);
}

}  // namespace tensord::elementwise
#endif  // HWY_ONCE
