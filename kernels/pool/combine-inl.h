// The ways to combine elements, and what else the loops have in common.

#if defined(TENSORD_KERNELS_POOL_COMBINE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_POOL_COMBINE_INL_H_
#undef TENSORD_KERNELS_POOL_COMBINE_INL_H_
#else
#define TENSORD_KERNELS_POOL_COMBINE_INL_H_
#endif

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "kernels/core/shape.h"
#include "kernels/pool/microkernels.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class M, class V>
HWY_INLINE V NanWhere(M mask, V v) {
  const hn::DFromV<V> d;
  // AVX-512 masks the operation that made `v`. Elsewhere a mask's bits are NaN,
  // and setting them is quicker than a blend.
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) {
    return hn::IfThenElse(mask, hn::NaN(d), v);
  } else {
    return hn::Or(v, hn::VecFromMask(d, mask));
  }
}

// The running total is the last operand, which no test for NaN waits for.
template <typename Lane>
struct Max {
  using T = Lane;

  static HWY_INLINE Vec<T> Identity() {
    if constexpr (hwy::IsFloat<T>()) {
      return hn::Neg(hn::Inf(Tag<T>()));
    } else {
      return hn::Set(Tag<T>(), hwy::LowestValue<T>());
    }
  }
  static HWY_INLINE Vec<T> Combine(Vec<T> a, Vec<T> total) {
    if constexpr (hwy::IsFloat<T>()) {
      return NanWhere(hn::IsNaN(a), math::AtLeast(a, total));
    } else {
      return hn::Max(a, total);
    }
  }
  static HWY_INLINE Vec<T> Combine(Vec<T> a, Vec<T> b, Vec<T> total) {
    if constexpr (hwy::IsFloat<T>()) {
      return NanWhere(hn::IsEitherNaN(a, b),
                      math::AtLeast(hn::Max(a, b), total));
    } else {
      return hn::Max(hn::Max(a, b), total);
    }
  }
};

template <typename Lane>
struct Sum {
  using T = Lane;

  static HWY_INLINE Vec<T> Identity() { return hn::Zero(Tag<T>()); }
  static HWY_INLINE Vec<T> Combine(Vec<T> a, Vec<T> total) {
    return hn::Add(a, total);
  }
  static HWY_INLINE Vec<T> Combine(Vec<T> a, Vec<T> b, Vec<T> total) {
    return hn::Add(hn::Add(a, b), total);
  }
};

// A source loads `Stored` elements as a vector of the type to compute in.
// `offset` is their place in the input. One for sums may also have an AddTo()
// that is quicker than a load and an addition.
template <typename T>
struct Unchanged {
  using Stored = T;
  static constexpr double kCycles = 1.25;

  HWY_INLINE explicit Unchanged(const Encoding&) {}
  HWY_INLINE Vec<T> operator()(const T* in, int64_t /*offset*/) const {
    return hn::LoadU(Tag<T>(), in);
  }
};

// Combines `tap(t)` for t < `taps`, which is kTaps unless that is 0.
template <class Op, int kTaps, class Tap>
HWY_INLINE Vec<typename Op::T> CombineTaps(int64_t taps, const Tap& tap) {
  auto total = tap(0);
  if constexpr (kTaps == 2) {
    return Op::Combine(tap(1), total);
  }
  if constexpr (kTaps == 3) {
    return Op::Combine(tap(1), tap(2), total);
  }
  int64_t t = 1;
  for (; t + 1 < taps; t += 2) total = Op::Combine(tap(t), tap(t + 1), total);
  return t < taps ? Op::Combine(tap(t), total) : total;
}

// The running totals of kVectors adjacent vectors.
template <class Op, int kVectors, typename T = typename Op::T>
class Strip {
 public:
  HWY_INLINE Strip() {
#pragma GCC unroll 4
    for (Vec<T>& total : totals_) total = Op::Identity();
  }

  template <std::invocable<int64_t> Load>
  HWY_INLINE void Take(const Load& load) {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      totals_[i] = Op::Combine(load(i * kLanes<T>), totals_[i]);
    }
  }

  HWY_INLINE void Take(const T* in) {
    Take([in](int64_t i) HWY_ATTR { return hn::LoadU(Tag<T>(), in + i); });
  }

  HWY_INLINE void Store(T* out) const {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      hn::StoreU(totals_[i], Tag<T>(), out + i * kLanes<T>);
    }
  }

 private:
  Vec<T> totals_[kVectors];
};

// Copies the `available` bytes that there are of `size`, and zeroes the rest.
// This is for the ends of buffers, so one copy serves every loop.
void CopyAvailable(const void* from, int64_t available, int64_t size, void* to);

template <typename T>
HWY_NOINLINE void StoreFirst(Vec<T> v, int64_t count, T* out) {
  T lanes[kLanes<T>];
  hn::StoreU(v, Tag<T>(), lanes);
  std::memcpy(out, lanes, count * sizeof(T));
}

// Stores a vector at `at`, but nothing from `size` on.
template <typename T>
HWY_INLINE void StoreWithin(Vec<T> v, T* out, int64_t at, int64_t size) {
  if (HWY_LIKELY(at <= size - kLanes<T>)) {
    hn::StoreU(v, Tag<T>(), out + at);
  } else if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) {
    hn::StoreN(v, Tag<T>(), out + at, size - at);
  } else {
    StoreFirst(v, size - at, out + at);
  }
}

// Calls `visit` with each of `planes.rows` in each plane, placed in the input.
template <class Visitor>
HWY_INLINE void ForEachRowRun(const Planes& planes, const Visitor& visit) {
  // Planes of one line each are the lines of one plane, which starts sooner.
  const bool flat = planes.rows.size() == 1 && planes.rows[0].count == 1;
  for (int64_t plane = 0; plane < (flat ? 1 : planes.count); ++plane) {
    for (WindowRun rows : planes.rows) {
      if (flat) rows = {rows.from, rows.taps, planes.count, planes.pitch};
      rows.from += planes.first + plane * planes.pitch;
      visit(rows);
    }
  }
}

// A loop's view of its input and output. It holds copies, which stores cannot
// alias, so that they stay in registers.
template <class Op, class Source>
class LoopBase {
 protected:
  using T = typename Op::T;
  using Stored = typename Source::Stored;

  HWY_INLINE LoopBase(const Planes& planes, const PassTables& tables)
      : source_(tables.encoding),
        planes_(planes),
        tables_(tables),
        in_(reinterpret_cast<const Stored*>(planes.in)),
        out_(reinterpret_cast<T*>(planes.out)),
        last_load_(planes.in_size - kLanes<T>),
        last_store_(planes.out_size - kLanes<T>),
        row_step_(tables.row_step),
        tap_step_(tables.tap_step) {}

  HWY_INLINE Vec<T> Load(int64_t at) const { return source_(in_ + at, at); }

  template <int kTaps>
  HWY_INLINE Vec<T> Taps(int64_t at, int64_t taps, int64_t step) const {
    if constexpr (kTaps > 0 && requires { &Source::AddTo; }) {
      auto total = Load(at);
#pragma GCC unroll 2
      for (int t = 1; t < kTaps; ++t)
        total = source_.AddTo(total, in_ + at + t * step);
      return total;
    }
    return CombineTaps<Op, kTaps>(
        taps, [&](int64_t t) HWY_ATTR { return Load(at + t * step); });
  }

  template <int kRows>
  HWY_INLINE Vec<T> Column(int64_t at, int64_t rows) const {
    return Taps<kRows>(at, rows, row_step_);
  }

  // A window's rows are several streams within a page or two, which hardware
  // prefetchers do not follow. This asks for kVectors of each.
  template <int kRows, int kVectors>
  HWY_INLINE void Fetch(int64_t at, int64_t rows) const {
#pragma GCC unroll 3
    for (int64_t row = 0; row < (kRows > 0 ? kRows : rows); ++row) {
      const Stored* const line = in_ + at + row * row_step_;
      __builtin_prefetch(line);
      if (kVectors * kLanes<T> * sizeof(Stored) > 64)
        __builtin_prefetch(line + kLanes<T>);
    }
  }

  // How far ahead to fetch, if each line of windows is `step` after the last:
  // at the same place in a later line, unless lines are long streams.
  static HWY_INLINE int64_t FetchDistance(int64_t step) {
    constexpr int64_t kLeast = 2048 / sizeof(Stored);
    if (step > 8 * kLeast || step < kLeast / 4) return kLeast;
    return RoundUp(kLeast, step);
  }

  // Combines a window of vectors that may reach past the end of the input.
  static HWY_NOINLINE Vec<T> WindowAtEnd(const Planes& planes,
                                         const PassTables& tables, int64_t from,
                                         int64_t rows, int64_t taps) {
    const Source source(tables.encoding);
    auto total = Op::Identity();
    for (int64_t row = 0; row < rows; ++row, from += tables.row_step) {
      auto subtotal = Op::Identity();
      for (int64_t t = 0; t < taps; ++t) {
        const int64_t at = std::min(from + t * tables.tap_step, planes.in_size);
        const Stored* tap = reinterpret_cast<const Stored*>(planes.in) + at;
        Stored copy[kLanes<T>];
        if (at + kLanes<T> > planes.in_size) {
          CopyAvailable(tap, (planes.in_size - at) * sizeof(Stored),
                        sizeof(copy), copy);
          tap = copy;
        }
        subtotal = Op::Combine(source(tap, at), subtotal);
      }
      total = Op::Combine(subtotal, total);
    }
    return total;
  }

  Source source_;
  const Planes& planes_;
  const PassTables& tables_;
  const Stored* in_;
  T* out_;
  int64_t last_load_;
  int64_t last_store_;
  int64_t row_step_;
  int64_t tap_step_;
};

}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_POOL_COMBINE_INL_H_
