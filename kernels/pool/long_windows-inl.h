// The loops for long windows. None subtracts, so NaN, infinities and rounding
// errors stay inside their windows.

#if defined(TENSORD_KERNELS_POOL_LONG_WINDOWS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_POOL_LONG_WINDOWS_INL_H_
#undef TENSORD_KERNELS_POOL_LONG_WINDOWS_INL_H_
#else
#define TENSORD_KERNELS_POOL_LONG_WINDOWS_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "kernels/pool/combine-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {

// Microkernels::across. Each load takes a power of two of taps, and they are
// combined across the lanes at the end.
template <class Op, typename T = typename Op::T>
class AcrossLoop : LoopBase<Op, Unchanged<T>> {
 public:
  static void Loop(const Planes& planes, const PassTables& tables) {
    const AcrossLoop loop(planes, tables);
    const Tag<T> d;
    const hn::RebindToUnsigned<Tag<T>> du;
    const int64_t cell = tables.slide.cell_length;
    const int rounds = std::bit_width<uint64_t>(kLanes<T> / cell) - 1;
    const int64_t step = cell << rounds;
    decltype(hn::IndicesFromVec(d, hn::Zero(du))) above[6];
    for (int round = 0; round < rounds; ++round) {
      above[round] = hn::IndicesFromVec(
          d, hn::And(hn::Iota(du, cell << round), hn::Set(du, kLanes<T> - 1)));
    }
    int64_t to = 0;
    for (int64_t line = 0; line < planes.count; ++line) {
      for (const WindowRun run : planes.runs) {
        const int64_t loads = (run.taps - 1) >> rounds;
        const auto rest = hn::FirstN(d, run.taps * cell - loads * step);
        int64_t from = planes.first + line * planes.pitch + run.from;
        for (int64_t i = 0; i < run.count; ++i, from += run.step, to += cell) {
          auto total = loop.Window(from, loads, step, rest);
          for (int round = 0; round < rounds; ++round) {
            total =
                Op::Combine(hn::TableLookupLanes(total, above[round]), total);
          }
          StoreWithin(total, loop.out_, to, loop.last_store_ + kLanes<T>);
        }
      }
    }
  }

 private:
  using Base = LoopBase<Op, Unchanged<T>>;

  HWY_INLINE AcrossLoop(const Planes& planes, const PassTables& tables)
      : Base(planes, tables) {}

  // Combines `loads` vectors, `step` apart, and the `rest` of one more.
  HWY_INLINE Vec<T> Window(int64_t from, int64_t loads, int64_t step,
                           hn::Mask<Tag<T>> rest) const {
    auto total =
        hn::IfThenElse(rest, LoadWithin(from + loads * step), Op::Identity());
    // A step is over half a vector, so no earlier load can pass the end.
    if (loads > 0) {
      total = Op::Combine(LoadWithin(from + (loads - 1) * step), total);
    }
    for (int64_t t = 0; t < loads - 1; t += kTapsPerBlock) {
      total = Op::Combine(
          Block(from + t * step, std::min(loads - 1 - t, kTapsPerBlock), step),
          total);
    }
    return total;
  }

  // Four at a time, so that few steps wait on the one before.
  HWY_INLINE Vec<T> Block(int64_t at, int64_t loads, int64_t step) const {
    auto total = Op::Identity();
    for (; loads >= 4; loads -= 4, at += 4 * step) {
      constexpr int64_t kAhead = 2048 / sizeof(T);
      __builtin_prefetch(this->in_ + at + kAhead);
      total = Op::Combine(
          Op::Combine(this->Load(at), this->Load(at + step)),
          Op::Combine(this->Load(at + 2 * step), this->Load(at + 3 * step)),
          total);
    }
    for (; loads > 0; --loads, at += step)
      total = Op::Combine(this->Load(at), total);
    return total;
  }

  HWY_INLINE Vec<T> LoadWithin(int64_t at) const {
    return HWY_LIKELY(at <= this->last_load_)
               ? this->Load(at)
               : Base::WindowAtEnd(this->planes_, this->tables_, at, 1, 1);
  }
};

// Writes one strip of outputs. All their windows start before the end of the
// first, the pivot. A running total backward from there passes each of their
// starts, and one forward passes each of their ends, so each window is two
// totals combined.
template <class Strip, typename T>
HWY_INLINE void ScanStrip(const SlidingWindow& s, const T* in, T* out) {
  const int64_t pivot = std::min(s.start + s.window, s.cells);
  Strip before;
  for (int64_t o = s.outputs - 1, at = pivot; o >= 0; --o) {
    const int64_t begin = std::max<int64_t>(s.start + o * s.stride, 0);
    while (at > begin) before.Take(in + --at * s.cell_length);
    before.Store(out + o * s.cell_length);
  }
  Strip after;
  for (int64_t o = 1, at = pivot; o < s.outputs; ++o) {
    const int64_t end = std::min(pivot + o * s.stride, s.cells);
    while (at < end) after.Take(in + at++ * s.cell_length);
    Strip both = after;
    both.Take(out + o * s.cell_length);
    both.Store(out + o * s.cell_length);
  }
}

// Covers the cells with strips, of which the last may overlap.
template <class Op, int kVectors, typename T>
HWY_NOINLINE void ScanStrips(const SlidingWindow slide, const T* in, T* out) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  for (int64_t i = 0; i < slide.cell_length; i += kWidth) {
    const int64_t at = std::min(i, slide.cell_length - kWidth);
    ScanStrip<Strip<Op, kVectors>>(slide, in + at, out + at);
  }
}

// Microkernels::scan.
template <class Op, typename T = typename Op::T>
void Scan(const Planes& planes, const PassTables& tables) {
  const SlidingWindow& all = tables.slide;
  const auto scan = all.cell_length >= 4 * kLanes<T> ? ScanStrips<Op, 4, T>
                                                     : ScanStrips<Op, 1, T>;
  for (int64_t line = 0; line < planes.count; ++line) {
    const T* in = reinterpret_cast<const T*>(planes.in) + planes.first +
                  line * planes.pitch;
    T* out = reinterpret_cast<T*>(planes.out) + line * tables.out_line;
    SlidingWindow group = all;
    for (int64_t done = 0; done < all.outputs; done += group.outputs) {
      group.start = all.start + done * all.stride;
      const int64_t to_pivot = std::min(all.window, all.cells - group.start);
      group.outputs =
          std::min(all.outputs - done, (to_pivot - 1) / all.stride + 1);
      if (planes.stop->After(to_pivot * all.cell_length)) return;
      scan(group, in, out + done * all.cell_length);
    }
  }
}

// Microkernels::doubling. Each round doubles the windows that `out` holds, and
// adds one more tap if the next bit of the window's length asks for it.
template <class Op, typename T = typename Op::T>
void Doubling(const Planes& planes, const PassTables& tables) {
  const Tag<T> d;
  const SlidingWindow slide = tables.slide;
  const int64_t size = planes.count * tables.out_line;
  T* const out = reinterpret_cast<T*>(planes.out);
  constexpr int64_t kSlack = kSlackBytes / sizeof(T);
  T* const padded = out + size + kSlack;
  const auto fill = [&](T* from, const T* to) HWY_ATTR {
    for (; from < to; from += kLanes<T>) hn::StoreU(Op::Identity(), d, from);
  };

  const int64_t before = -slide.start * slide.cell_length;
  const int64_t inputs = std::min(planes.pitch, tables.out_line - before);
  T* end = padded;
  for (int64_t line = 0; line < planes.count; ++line) {
    T* const start = padded + line * tables.out_line + before;
    fill(end, start);
    std::memcpy(start,
                planes.in + (planes.first + line * planes.pitch) * sizeof(T),
                inputs * sizeof(T));
    end = start + inputs;
  }
  fill(end, padded + size + kLanes<T>);
  // Idle lanes read what the first round does not write.
  fill(out + std::max<int64_t>(size - 2 * tables.tap_step, 0),
       out + size + kLanes<T>);

  const T* below = padded;
  for (int bit = std::bit_width<uint64_t>(slide.window) - 2; bit >= 0; --bit) {
    const int64_t window = slide.window >> bit;
    const int64_t half = window / 2 * tables.tap_step;
    const int64_t count = size - (window - 1) * tables.tap_step;
    if (planes.stop->After(size)) return;
    for (int64_t i = 0; i < count; i += kLanes<T>) {
      const auto a = hn::LoadU(d, below + i);
      const auto b = hn::LoadU(d, below + i + half);
      hn::StoreU(window % 2 == 0
                     ? Op::Combine(a, b)
                     : Op::Combine(a, b, hn::LoadU(d, padded + i + 2 * half)),
                 d, out + i);
    }
    below = out;
  }
}

}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_POOL_LONG_WINDOWS_INL_H_
