// The loops of DirectLoops that take windows of any kind.

#if defined(TENSORD_KERNELS_POOL_DIRECT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_POOL_DIRECT_INL_H_
#undef TENSORD_KERNELS_POOL_DIRECT_INL_H_
#else
#define TENSORD_KERNELS_POOL_DIRECT_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "absl/types/span.h"
#include "hwy/highway.h"
#include "kernels/pool/combine-inl.h"
#include "kernels/pool/halving-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {

// Both loops have forms for the usual windows of 2 and 3, and one for any
// window. kTuned spends code on the former.

// DirectLoops::runs.
template <class Op, class Source, bool kTuned>
class RunLoop : LoopBase<Op, Source> {
 public:
  static void Loop(const Planes& planes, const PassTables& tables) {
    RunLoop loop(planes, tables);
    const absl::Span<const WindowRun> runs = planes.runs;
    for (int64_t plane = 0; plane < planes.count; ++plane) {
      for (const WindowRun& rows : planes.rows) {
        int64_t from = planes.first + plane * planes.pitch + rows.from;
        for (int64_t left = rows.count; left > 0; --left, from += rows.step) {
          for (const WindowRun& run : runs)
            loop.AnyWindows(run, rows.taps, from);
        }
      }
    }
  }

 private:
  using Base = LoopBase<Op, Source>;
  using T = typename Op::T;
  static constexpr int64_t kN = kLanes<T>;

  HWY_INLINE RunLoop(const Planes& planes, const PassTables& tables)
      : Base(planes, tables) {}

  HWY_INLINE void AnyWindows(const WindowRun& run, int64_t rows, int64_t from) {
    from += run.from;
    const int64_t last = from + (run.count - 1) * run.step +
                         (rows - 1) * this->row_step_ +
                         (run.taps - 1) * this->tap_step_;
    if (run.length < kN &&
        HWY_UNLIKELY(last > this->last_load_ ||
                     to_ + (run.count - 1) * run.length > this->last_store_)) {
      WindowsAtEnd(this->planes_, this->tables_, run, rows, from, to_);
      to_ += run.count * run.length;
    } else if (kTuned && rows == 2 && run.taps == 2) {
      ShortWindows<2, 2>(run, from);
    } else if (kTuned && rows == 3 && run.taps == 3) {
      ShortWindows<3, 3>(run, from);
    } else if (kTuned && rows == 1 && run.taps == 2) {
      ShortWindows<1, 2>(run, from);
    } else if (kTuned && rows == 1 && run.taps == 3) {
      ShortWindows<1, 3>(run, from);
    } else {
      Windows(run, rows, from);
    }
  }

  template <int kRows, int kTaps>
  HWY_INLINE void ShortWindows(const WindowRun run, int64_t from) {
    // The last vector of a window overlaps the one before.
    const int64_t last = std::max<int64_t>(run.length - kN, 0);
    const int64_t ahead = Base::FetchDistance(0);
    for (int64_t left = run.count; left > 0; --left) {
      const auto write = [&](int64_t i) HWY_ATTR {
        const auto total = CombineTaps<Op, kTaps>(kTaps, [&](int t) HWY_ATTR {
          return this->template Column<kRows>(from + i + t * this->tap_step_,
                                              kRows);
        });
        hn::StoreU(total, Tag<T>(), this->out_ + to_ + i);
      };
      int64_t i = 0;
      for (; i + kN <= last; i += 2 * kN) {
        if (kRows > 1) this->template Fetch<kRows, 2>(from + i + ahead, kRows);
        write(i);
        write(i + kN);
      }
      if (i < run.length) {
        if (kRows > 1) this->template Fetch<kRows, 1>(from + i + ahead, kRows);
        if (i < last) write(i);
        write(last);
      }
      from += run.step;
      to_ += run.length;
    }
  }

  HWY_INLINE void Windows(const WindowRun run, int64_t rows, int64_t from) {
    for (int64_t left = run.count; left > 0; --left) {
      for (int64_t t = 0; t < run.taps; t += kTapsPerBlock) {
        // Only powers are so slow that a single window can take long.
        if constexpr (Source::kCycles > 10) {
          if (this->planes_.stop->After(run.length * kTapsPerBlock)) return;
        }
        Block(from + t * this->tap_step_, run.length, rows,
              std::min(run.taps - t, kTapsPerBlock), /*onto=*/t > 0);
      }
      from += run.step;
      to_ += run.length;
    }
  }

  // With `onto`, what the output holds is one more tap.
  HWY_INLINE void Block(int64_t from, int64_t length, int64_t rows,
                        int64_t taps, bool onto) const {
    T* const out = this->out_ + to_;
    // The last vector overlaps the one before, so it reads `out` first.
    const int64_t last = std::max<int64_t>(length - kN, 0);
    const auto held = onto ? hn::LoadU(Tag<T>(), out + last) : Op::Identity();
    int64_t i = 0;
    for (; kTuned && i + 4 * kN <= length; i += 4 * kN) {
      Strip<Op, 4> strip;
      for (int64_t row = 0; row < rows; ++row) {
        int64_t at = from + i + row * this->row_step_;
        for (int64_t t = 0; t < taps; ++t, at += this->tap_step_) {
          strip.Take([&](int64_t j) HWY_ATTR { return this->Load(at + j); });
        }
      }
      if (onto) strip.Take(out + i);
      strip.Store(out + i);
    }
    for (; i < length; i += kN) {
      const int64_t at = std::min(i, last);
      auto total = onto && i < last ? hn::LoadU(Tag<T>(), out + i) : held;
      for (int64_t row = 0; row < rows; ++row) {
        total = Op::Combine(
            this->template Taps<0>(from + at + row * this->row_step_, taps,
                                   this->tap_step_),
            total);
      }
      hn::StoreU(total, Tag<T>(), out + at);
    }
  }

  // Short windows, of which the last have no room for a whole vector.
  static HWY_NOINLINE void WindowsAtEnd(const Planes& planes,
                                        const PassTables& tables,
                                        const WindowRun& run, int64_t rows,
                                        int64_t from, int64_t to) {
    T* const out = reinterpret_cast<T*>(planes.out);
    for (int64_t i = 0; i < run.count; ++i, from += run.step) {
      auto total = Op::Identity();
      for (int64_t t = 0; t < run.taps; t += kTapsPerBlock) {
        if (planes.stop->After(kTapsPerBlock)) return;
        total = Op::Combine(
            Base::WindowAtEnd(planes, tables, from + t * tables.tap_step, rows,
                              std::min(run.taps - t, kTapsPerBlock)),
            total);
      }
      StoreWithin(total, out, to + i * run.length, planes.out_size);
    }
  }

  int64_t to_ = 0;
};

// Takes each lane from `low` or `high`.
template <typename T>
HWY_INLINE Vec<T> Permute(Vec<T> low, Vec<T> high, const LaneIndices& indices) {
  const Tag<T> d;
  const auto lanes =
      hn::Load(Tag<hwy::MakeUnsigned<T>>(),
               reinterpret_cast<const hwy::MakeUnsigned<T>*>(indices.lanes));
  return hn::TwoTablesLookupLanes(d, low, high, hn::IndicesFromVec(d, lanes));
}

// DirectLoops::shuffles. It combines the rows, and then picks the taps from
// that.
template <class Op, class Source, bool kTuned>
class ShuffleLoop : LoopBase<Op, Source> {
 public:
  static void Loop(const Planes& planes, const PassTables& tables) {
    ShuffleLoop loop(planes, tables);
    ForEachRowRun(planes, [&](const WindowRun& rows) HWY_ATTR {
      if (kTuned && rows.taps == 2 && loop.taps_ == 2) {
        loop.Lines<2>(rows);
      } else if (kTuned && rows.taps == 3 && loop.taps_ == 3) {
        loop.Lines<3>(rows);
      } else {
        loop.Lines<0>(rows);
      }
    });
  }

 private:
  using Base = LoopBase<Op, Source>;
  using T = typename Op::T;
  static constexpr int64_t kN = kLanes<T>;

  HWY_INLINE ShuffleLoop(const Planes& planes, const PassTables& tables)
      : Base(planes, tables),
        shuffles_(tables.shuffles),
        indices_(tables.indices.data()),
        taps_(tables.taps_per_shuffle),
        lines_(tables.lines_per_shuffle),
        out_line_(tables.out_line),
        two_(tables.loads_two_vectors) {}

  // kSide is that of a square window, or 0 for any.
  template <int kSide>
  HWY_INLINE void Lines(const WindowRun rows) {
    const auto real = hn::FirstN(Tag<T>(), kN - 1);
    const int64_t last_load =
        this->last_load_ - kN - (rows.taps - 1) * this->row_step_;
    const int64_t ahead = Base::FetchDistance(rows.step);
    int64_t from = rows.from;
    // A shuffle may take several lines, and so run over those of the last.
    for (int64_t left = rows.count; left > 0; left -= lines_) {
      for (const WindowShuffle& shuffle : shuffles_) {
        const int64_t at = from + shuffle.from;
        auto low = Op::Identity();
        auto high = Op::Identity();
        if (HWY_UNLIKELY(at > last_load)) {
          low = ColumnAtEnd(at, rows.taps);
          high = ColumnAtEnd(at + kN, rows.taps);
        } else {
          this->template Fetch<kSide, 2>(at + ahead, rows.taps);
          low = this->template Column<kSide>(at, rows.taps);
          if (two_) high = this->template Column<kSide>(at + kN, rows.taps);
        }
        high = hn::IfThenElse(real, high, Op::Identity());
        const LaneIndices* const indices = indices_ + shuffle.first_indices;
        const auto total =
            CombineTaps<Op, kSide>(taps_, [&](int64_t t) HWY_ATTR {
              return Permute<T>(low, high, indices[t]);
            });
        StoreWithin(total, this->out_, to_ + shuffle.to,
                    this->last_store_ + kN);
      }
      from += lines_ * rows.step;
      to_ += std::min(left, lines_) * out_line_;
    }
  }

  HWY_INLINE Vec<T> ColumnAtEnd(int64_t at, int64_t rows) const {
    return Base::WindowAtEnd(this->planes_, this->tables_, at, rows, 1);
  }

  absl::Span<const WindowShuffle> shuffles_;
  const LaneIndices* indices_;
  int64_t taps_;
  int64_t lines_;
  int64_t out_line_;
  bool two_;
  int64_t to_ = 0;
};

// How much code a source is worth.
enum class Use { kRare, kOccasional, kCommon };

template <class Op, class Source, Use kUse>
DirectLoops DirectLoopsOf() {
  // SSE2 is there to be right, and is not worth the time to compile more loops.
  constexpr Use kWorth = HWY_TARGET == HWY_SSE2 ? Use::kRare : kUse;
  constexpr bool kTuned = kWorth == Use::kCommon;
  DirectLoops direct = {.runs = RunLoop<Op, Source, kTuned>::Loop,
                        .load_cycles = Source::kCycles};
  if constexpr (kWorth != Use::kRare) {
    direct.shuffles = ShuffleLoop<Op, Source, kTuned>::Loop;
  }
  if constexpr (kTuned) direct.halves = HalvingLoop<Op, Source>::Loop;
  return direct;
}

}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_POOL_DIRECT_INL_H_
