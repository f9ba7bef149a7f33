#include "kernels/resize/loops.h"

#include <type_traits>

#include "kernels/core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize/loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::resize::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;

template <class D>
HWY_INLINE auto LoadShuffle(D d, const uint8_t* lanes) {
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, D>(), lanes);
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    return hn::IndicesFromVec(d, bytes);
  } else {
    return hn::IndicesFromVec(d, hn::PromoteTo(hn::RebindToSigned<D>(), bytes));
  }
}

// A window's store spills into the next window's outputs, but must stop at the
// end of the row, where there is `room` for less than a vector.
template <class D>
HWY_INLINE void StoreWindow(hn::Vec<D> v, D d, hn::TFromD<D>* out,
                            int64_t room) {
  if (HWY_LIKELY(room >= hn::Lanes(d))) return hn::StoreU(v, d, out);
  hn::StoreN(v, d, out, room);
}

template <int kRows, class D, typename T = hn::TFromD<D>>
HWY_INLINE void PickRows(D d, RowCursor& cursor, const Windows& columns,
                         T* out) {
  const T* in[kRows];
  for (const T*& row : in) {
    row = cursor.Source<T>(*cursor.begin());
    cursor.Next();
  }
  const int64_t in_length = columns.in_length;
  const int64_t length = columns.out_length;
  const uint8_t* lanes = columns.shuffles.data();
  for (const Windows::Window window : columns.windows) {
    const auto shuffle = LoadShuffle(d, lanes);
    lanes += hn::Lanes(d);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const auto cells = HWY_LIKELY(in_length >= hn::Lanes(d))
                             ? hn::LoadU(d, in[row] + window.in)
                             : hn::LoadN(d, in[row], in_length);
      StoreWindow(hn::TableLookupLanes(cells, shuffle), d,
                  out + row * length + window.out, length - window.out);
    }
  }
}

template <class D>
void Pick(const RowRange& rows, const Windows& columns, std::byte* bytes) {
  auto* out = reinterpret_cast<hn::TFromD<D>*>(bytes);
  RowCursor cursor(rows);
  int64_t y = 0;
  for (; y + kRowsAtOnce <= rows.count; y += kRowsAtOnce) {
    PickRows<kRowsAtOnce>(D(), cursor, columns, out + y * columns.out_length);
  }
  for (; y < rows.count; ++y) {
    PickRows<1>(D(), cursor, columns, out + y * columns.out_length);
  }
}

// Only some targets shuffle bytes across a vector of more than 16.
PickLoop ChoosePick(int width) {
  using Bytes = hn::CappedTag<uint8_t, 16>;
  using Words = hn::ScalableTag<uint32_t>;
  if (width < 4) return {hn::MaxLanes(Bytes()), width, Pick<Bytes>};
  return {hn::MaxLanes(Words()), width / 4, Pick<Words>};
}

// Sums `kVectors` vectors from element `x` of the cursor's rows.
template <typename T, int kVectors, class D>
HWY_INLINE void BlendVectors(D d, const RowCursor& cursor, int64_t x,
                             float* out) {
  hn::Vec<D> sums[kVectors];
#pragma GCC unroll 4
  for (auto& sum : sums) sum = hn::Set(d, -0.0f);
  for (const RowFilter::Tap& tap : cursor) {
    const T* in = cursor.Source<T>(tap) + x;
    const auto weight = hn::Set(d, tap.weight);
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      sums[i] = hn::MulAdd(math::LoadAsFloat(d, in + i * hn::Lanes(d)), weight,
                           sums[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) {
    hn::StoreU(sums[i], d, out + x + i * hn::Lanes(d));
  }
}

// `length` is at least a vector, so the last one can overlap the one before.
template <typename T, class D>
HWY_INLINE void BlendRowsWith(D d, const RowRange& rows, int64_t length,
                              float* out) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  RowCursor cursor(rows);
  for (int64_t y = rows.count; y > 0; --y, cursor.Next(), out += length) {
    int64_t x = 0;
    if constexpr (std::is_same_v<D, Floats>) {
      for (; x + 4 * kLanes <= length; x += 4 * kLanes) {
        BlendVectors<T, 4>(d, cursor, x, out);
      }
    }
    for (; x < length; x += kLanes) {
      BlendVectors<T, 1>(d, cursor, HWY_MIN(x, length - kLanes), out);
    }
  }
}

template <typename T>
void BlendRows(const RowRange& rows, int64_t length, float* out) {
  if (length >= hn::Lanes(Floats()))
    return BlendRowsWith<T>(Floats(), rows, length, out);
  if (length >= 4)
    return BlendRowsWith<T>(hn::CappedTag<float, 4>(), rows, length, out);
  BlendRowsWith<T>(hn::CappedTag<float, 1>(), rows, length, out);
}

// `kTaps` is the number of taps, or 0 for any.
template <int kRows, int kTaps>
HWY_INLINE void BlendColumnsOf(const float* in, const Windows& columns,
                               float* out) {
  const Floats d;
  const int64_t taps = kTaps > 0 ? kTaps : columns.taps;
  const int64_t pixel = columns.pixel;
  const int64_t in_length = columns.in_length;
  const int64_t length = columns.out_length;
  const uint8_t* lanes = columns.shuffles.data();
  const float* weights = columns.weights.data();
  for (const Windows::Window window : columns.windows) {
    const auto shuffle = LoadShuffle(d, lanes);
    lanes += hn::Lanes(d);
    hn::Vec<Floats> sums[kRows];
#pragma GCC unroll 4
    for (auto& sum : sums) sum = hn::Set(d, -0.0f);
#pragma GCC unroll 2
    for (int64_t tap = 0; tap < taps; ++tap, weights += hn::Lanes(d)) {
      const auto weight = hn::LoadU(d, weights);
      const auto used = hn::Ne(weight, hn::Zero(d));  // 0 * NaN is not 0.
      const float* cells = in + window.in + tap * pixel;
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        const auto picked = hn::TableLookupLanes(
            hn::LoadU(d, cells + row * in_length), shuffle);
        sums[row] =
            hn::MulAdd(hn::IfThenElseZero(used, picked), weight, sums[row]);
      }
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      StoreWindow(sums[row], d, out + row * length + window.out,
                  length - window.out);
    }
  }
}

template <int kRows>
HWY_INLINE void BlendColumnsOf(const float* in, const Windows& columns,
                               float* out) {
  if (columns.taps == 2) return BlendColumnsOf<kRows, 2>(in, columns, out);
  BlendColumnsOf<kRows, 0>(in, columns, out);
}

void BlendColumns(const float* in, int64_t count, const Windows& columns,
                  float* out) {
  int64_t y = 0;
  for (; y + kRowsAtOnce <= count; y += kRowsAtOnce) {
    BlendColumnsOf<kRowsAtOnce>(in + y * columns.in_length, columns,
                                out + y * columns.out_length);
  }
  for (; y < count; ++y) {
    BlendColumnsOf<1>(in + y * columns.in_length, columns,
                      out + y * columns.out_length);
  }
}

template <typename T, class D>
HWY_INLINE void NarrowVector(D d, const float* in, T* out) {
  if constexpr (std::is_integral_v<T>) {
    const hn::Rebind<T, D> stored;
    hn::StoreU(hn::DemoteTo(stored, hn::NearestInt(hn::LoadU(d, in))), stored,
               out);
  } else {
    math::StoreFromFloat(hn::LoadU(d, in), d, out);
  }
}

template <typename T>
void Narrow(const float* in, int64_t count, std::byte* bytes) {
  T* out = reinterpret_cast<T*>(bytes);
  int64_t i = 0;
  for (; i + hn::Lanes(Floats()) <= count; i += hn::Lanes(Floats())) {
    NarrowVector(Floats(), in + i, out + i);
  }
  for (; i < count; ++i) {
    NarrowVector(hn::CappedTag<float, 1>(), in + i, out + i);
  }
}

BlendLoops ChooseBlend(DType dtype) {
  return VisitDType(dtype, []<typename T>() -> BlendLoops {
    if constexpr (sizeof(T) <= 2 || std::is_same_v<T, float>) {
      return {hn::MaxLanes(Floats()), BlendRows<T>, BlendColumns, Narrow<T>};
    }
    return {};
  });
}

}  // namespace
}  // namespace tensord::resize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::resize {

HWY_EXPORT(ChoosePick);
HWY_EXPORT(ChooseBlend);

PickLoop ChoosePickLoop(int width) {
  return HWY_DYNAMIC_DISPATCH(ChoosePick)(width);
}

BlendLoops ChooseBlendLoops(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ChooseBlend)(dtype);
}

}  // namespace tensord::resize
#endif  // HWY_ONCE
