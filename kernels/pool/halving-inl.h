// The loop of DirectLoops::halves.

#if defined(TENSORD_KERNELS_POOL_HALVING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_POOL_HALVING_INL_H_
#undef TENSORD_KERNELS_POOL_HALVING_INL_H_
#else
#define TENSORD_KERNELS_POOL_HALVING_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/highway.h"
#include "kernels/pool/combine-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::pool::HWY_NAMESPACE {

// It combines the rows, and parts two vectors of that into even and odd lanes.
// A window is one of each, and if it has a third tap, the odd lane before them.
template <class Op, class Source>
class HalvingLoop : LoopBase<Op, Source> {
 public:
  static void Loop(const Planes& planes, const PassTables& tables) {
    const bool three = tables.slide.window == 3;
    int64_t to = 0;
    ForEachRowRun(planes, [&](const WindowRun& rows) HWY_ATTR {
      const auto lines = three ? (rows.taps == 3 ? Lines<3, 3> : Lines<0, 3>)
                               : (rows.taps == 2 ? Lines<2, 2> : Lines<0, 2>);
      lines(planes, tables, rows, to);
      to += rows.count * tables.out_line;
    });
  }

 private:
  using Base = LoopBase<Op, Source>;
  using T = typename Op::T;
  static constexpr int64_t kN = kLanes<T>;

  HWY_INLINE HalvingLoop(const Planes& planes, const PassTables& tables)
      : Base(planes, tables) {}

  // kRows is `rows.taps`, or 0 for any.
  template <int kRows, int kWindow>
  static void Lines(const Planes& planes, const PassTables& tables,
                    const WindowRun rows, int64_t to) {
    const HalvingLoop loop(planes, tables);
    const Tag<T> d;
    const hn::RebindToUnsigned<Tag<T>> du;
    const auto rotation = hn::IndicesFromVec(
        d, hn::And(hn::Iota(du, kN - 1), hn::Set(du, kN - 1)));

    // The first even lane is the cell at `origin`. All but the last vector of a
    // line lie within it.
    const int64_t origin = tables.slide.start + kWindow - 2;
    const int64_t outputs = tables.out_line;
    const int64_t whole = (outputs - 1) & -kN;
    const int64_t rest =
        std::min(tables.slide.cells - origin - 2 * whole, 2 * kN);
    const auto low_used = hn::FirstN(d, std::clamp<int64_t>(rest, 0, kN));
    const auto high_used = hn::FirstN(d, std::max<int64_t>(rest - kN, 0));
    const int64_t last_load =
        loop.last_load_ - (rows.taps - 1) * loop.row_step_;
    const int64_t ahead = Base::FetchDistance(rows.step);

    const auto column = [&](int64_t at) HWY_ATTR {
      return HWY_LIKELY(at <= last_load)
                 ? loop.template Column<kRows>(at, rows.taps)
                 : Base::WindowAtEnd(planes, tables, at, rows.taps, 1);
    };
    int64_t from = rows.from;
    for (int64_t left = rows.count; left > 0;
         --left, from += rows.step, to += outputs) {
      // Its first lane is the tap before the next even one.
      auto before = kWindow == 3 && origin > 0 ? column(from) : Op::Identity();
      const auto windows = [&](Vec<T> low, Vec<T> high) HWY_ATTR {
        const auto even = hn::ConcatEven(d, high, low);
        const auto odd = hn::ConcatOdd(d, high, low);
        if constexpr (kWindow == 2) return Op::Combine(odd, even);
        const auto rotated = hn::TableLookupLanes(odd, rotation);
        const auto third = hn::IfThenElse(hn::FirstN(d, 1), before, rotated);
        before = rotated;
        return Op::Combine(even, odd, third);
      };
      int64_t at = from + origin;
      for (int64_t i = 0; i < whole; i += kN, at += 2 * kN) {
        loop.template Fetch<kRows, 2>(at + ahead, rows.taps);
        hn::StoreU(windows(loop.template Column<kRows>(at, rows.taps),
                           loop.template Column<kRows>(at + kN, rows.taps)),
                   d, loop.out_ + to + i);
      }
      loop.template Fetch<kRows, 2>(at + ahead, rows.taps);
      StoreWithin(
          windows(hn::IfThenElse(low_used, column(at), Op::Identity()),
                  hn::IfThenElse(high_used, column(at + kN), Op::Identity())),
          loop.out_, to + whole, loop.last_store_ + kN);
    }
  }
};

}  // namespace tensord::pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_POOL_HALVING_INL_H_
