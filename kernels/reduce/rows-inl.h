// Combines blocks in which the elements of each result are adjacent.

#if defined(TENSORD_KERNELS_REDUCE_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_REDUCE_ROWS_INL_H_
#undef TENSORD_KERNELS_REDUCE_ROWS_INL_H_
#else
#define TENSORD_KERNELS_REDUCE_ROWS_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstdint>

#include "hwy/highway.h"
#include "kernels/core/streams.h"
#include "kernels/reduce/keys.h"
#include "kernels/reduce/source-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {

// Combines neighbouring lanes: those of `a` into the lower half, those of `b`
// into the upper.
template <class Op>
HWY_INLINE Vector<Op> Halve(Vector<Op> a, Vector<Op> b) {
  return Op::Combine(hn::ConcatEven(Tag<Op>(), b, a),
                     hn::ConcatOdd(Tag<Op>(), b, a));
}

// How many lanes of a row become one before anything is stored.
template <class Op>
inline constexpr int64_t kFan = std::min<int64_t>(4, kLanes<Op>);

// Stores four vectors with each kFan neighbours combined. Returns their end.
template <class Op>
HWY_INLINE auto* StoreFanned(const Vector<Op> (&v)[4], typename Op::Lane* out) {
  const Tag<Op> d;
  const auto low = Halve<Op>(v[0], v[1]);
  const auto high = Halve<Op>(v[2], v[3]);
  if constexpr (kFan<Op> == 4) {
    hn::StoreU(Halve<Op>(low, high), d, out);
    return out + kLanes<Op>;
  } else {
    hn::StoreU(low, d, out);
    hn::StoreU(high, d, out + kLanes<Op>);
    return out + 2 * kLanes<Op>;
  }
}

// Rows [begin, end), so short that a vector holds several, `slot` lanes each.
template <class Op>
HWY_INLINE void FanShortRows(const Op& op, const Source<Op>& source,
                             int64_t length, int64_t slot, int64_t begin,
                             int64_t end, typename Op::Lane* out) {
  const Tag<Op> d;
  const hn::RebindToSigned<Tag<Op>> di;
  const auto lane = hn::Iota(di, 0);
  const auto row = hn::ShiftRightSame(lane, std::countr_zero<uint64_t>(slot));
  const auto column = hn::And(lane, hn::Set(di, slot - 1));
  const auto spread =
      hn::IndicesFromVec(d, hn::MulAdd(row, hn::Set(di, length), column));
  const auto used = hn::RebindMask(d, hn::Lt(column, hn::Set(di, length)));
  const int64_t step = kLanes<Op> / slot * length;
  for (int64_t at = begin * length; at < end * length; at += 4 * step) {
    Vector<Op> v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      const auto terms = op.Load(source.Padded(at + k * step));
      v[k] = hn::IfThenElse(used, hn::TableLookupLanes(terms, spread),
                            Op::Identity());
    }
    out = StoreFanned<Op>(v, out);
  }
}

// Rows [begin, end), each combined into a vector, four at a time.
template <class Op>
HWY_INLINE void FanRows(const Op& op, const Source<Op>& source,
                        const Block& block, int64_t begin, int64_t end,
                        typename Op::Lane* out) {
  const int64_t whole = (block.length - 1) & -kLanes<Op>;
  const auto used = hn::FirstN(Tag<Op>(), block.length - whole);
  for (int64_t row = begin; row < end; row += 4) {
    int64_t at[4];
    Vector<Op> v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      at[k] = std::min(row + k, end - 1) * block.outer_stride;
      v[k] = hn::IfThenElse(used, op.Load(source.Padded(at[k] + whole)),
                            Op::Identity());
    }
    int64_t i = 0;
    for (; i + 4 * kLanes<Op> <= whole; i += 4 * kLanes<Op>) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        v[k] = Op::Combine(v[k],
                           LoadFour(op, source.data() + at[k] + i, kLanes<Op>));
      }
    }
    for (; i < whole; i += kLanes<Op>) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        v[k] = Op::Combine(v[k], op.Load(source.data() + at[k] + i));
      }
    }
    out = StoreFanned<Op>(v, out);
  }
}

// Gives each row a slot of lanes, then halves all slots together until one lane
// is left of each. That costs a row about three instructions, where combining
// the lanes of its own vector would cost ten.
template <class Op>
HWY_NOINLINE void FoldMediumRows(const KeyCode& code, const Source<Op>& source,
                                 const Block block, typename Op::Lane* out) {
  const Op op(code);
  const Tag<Op> d;
  constexpr int64_t kN = kLanes<Op>;
  constexpr int64_t kRoom = 64 * kN;
  alignas(64) typename Op::Lane slots[kRoom + 2 * kN];
  const int64_t slot =
      block.outer_stride == block.length
          ? std::clamp<int64_t>(std::bit_ceil<uint64_t>(block.length), kFan<Op>,
                                kN)
          : kN;
  const int64_t batch =
      slot == kFan<Op> ? block.outer : kRoom * kFan<Op> / slot;
  for (int64_t begin = 0; begin < block.outer; begin += batch) {
    const int64_t end = std::min(begin + batch, block.outer);
    auto* to = slot == kFan<Op> ? out + begin : slots;
    if (kN > kFan<Op> && slot < kN) {
      FanShortRows(op, source, block.length, slot, begin, end, to);
    } else {
      FanRows(op, source, block, begin, end, to);
    }
    for (int64_t left = slot / kFan<Op>; left > 1; left /= 2) {
      const int64_t count = (end - begin) * left;
      hn::Store(Op::Identity(), d, slots + ((count + kN - 1) & -kN));
      to = left == 2 ? out + begin : slots;
      for (int64_t i = 0; i < count; i += 2 * kN, to += kN) {
        hn::StoreU(
            Halve<Op>(hn::Load(d, slots + i), hn::Load(d, slots + i + kN)), d,
            to);
      }
    }
  }
}

// Where three vectors of rows of three hold each column. Three is coprime to
// the lanes, so each lane holds a different column in each vector: blends bring
// a column together, and a lookup sorts it.
template <class Op>
struct ThreeColumns {
  static constexpr int kN = kLanes<Op>;
  using Index = hwy::MakeSigned<typename Op::Lane>;

  constexpr ThreeColumns() {
    for (int i = 0; i < 3 * kN; ++i) {
      vector[i % 3][i % kN] = i / kN - 1;
      lane[i % 3][i / 3] = i % kN;
    }
  }

  Index vector[3][kN] = {};  // By column and lane: -1, 0 or 1.
  Index lane[3][kN] = {};    // By column and row.
};

// Combines each kLength neighbouring lanes of the vectors at `in`.
template <int kLength, class Op>
HWY_INLINE Vector<Op> FoldNeighbours(const Op& op, const typename Op::In* in) {
  constexpr int64_t kN = kLanes<Op>;
  if constexpr (kLength == 1) {
    return op.Load(in);
  } else if constexpr (kLength % 2 == 0) {
    return Halve<Op>(FoldNeighbours<kLength / 2>(op, in),
                     FoldNeighbours<kLength / 2>(op, in + kLength / 2 * kN));
  } else {
    static constexpr ThreeColumns<Op> kTables;
    const Tag<Op> d;
    const hn::RebindToSigned<Tag<Op>> di;
    const Vector<Op> v[3] = {op.Load(in), op.Load(in + kN),
                             op.Load(in + 2 * kN)};
    Vector<Op> columns[3];
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c) {
      const auto which = hn::LoadU(di, kTables.vector[c]);
      const auto blend = hn::IfThenElse(
          hn::RebindMask(d, hn::Lt(which, hn::Zero(di))), v[0],
          hn::IfThenElse(hn::RebindMask(d, hn::Gt(which, hn::Zero(di))), v[2],
                         v[1]));
      columns[c] =
          hn::TableLookupLanes(blend, hn::SetTableIndices(d, kTables.lane[c]));
    }
    return Op::Combine(Op::Combine(columns[0], columns[1]), columns[2]);
  }
}

// At least a vector of dense rows, such as pixels or points.
template <int kLength, class Op>
HWY_INLINE void FoldTinyRows(const Op& op, const typename Op::In* in,
                             int64_t rows, typename Op::Lane* out) {
  for (int64_t next = 0; next < rows; next += kLanes<Op>) {
    const int64_t row = std::min(next, rows - kLanes<Op>);
    hn::StoreU(FoldNeighbours<kLength>(op, in + row * kLength), Tag<Op>(),
               out + row);
  }
}

// Long rows have subtotals of this many loads of four vectors.
inline constexpr int64_t kLoadsPerSubtotal = 64;

// Combines `length` elements of each stream, `stride` apart, onto its total.
// `length` is a multiple of four vectors.
template <class Op>
HWY_INLINE void FoldAbreast(const Op& op, const typename Op::In* in,
                            int64_t stride, int64_t length,
                            Vector<Op> (&totals)[kStreams]) {
  constexpr int64_t kStep = 4 * kLanes<Op>;
  for (int64_t i = 0; i < length;) {
    Vector<Op> subtotals[kStreams];
#pragma GCC unroll 4
    for (auto& subtotal : subtotals) subtotal = Op::Identity();
    for (const int64_t end = std::min(i + kLoadsPerSubtotal * kStep, length);
         i < end; i += kStep) {
#pragma GCC unroll 4
      for (int k = 0; k < kStreams; ++k) {
        subtotals[k] = Op::Combine(
            subtotals[k], LoadFour(op, in + k * stride + i, kLanes<Op>));
      }
    }
#pragma GCC unroll 4
    for (int k = 0; k < kStreams; ++k)
      totals[k] = Op::Combine(totals[k], subtotals[k]);
  }
}

// Reads four parts of the block abreast: its quarters, and then those of each
// row that is left over.
template <class Op>
HWY_NOINLINE void FoldLongRows(const KeyCode& code, const Source<Op>& source,
                               const Block block, typename Op::Lane* out) {
  const Op op(code);
  constexpr int64_t kN = kLanes<Op>;
  const int64_t last = (block.length - 1) & -kN;
  const auto used = hn::FirstN(Tag<Op>(), block.length - last);
  const int64_t share = block.outer / kStreams;
  for (int64_t next = 0; next < block.outer - (kStreams - 1) * share; ++next) {
    const bool alone = next >= share;
    const int64_t row = alone ? next + (kStreams - 1) * share : next;
    const int64_t at = row * block.outer_stride;
    const int64_t length =
        (alone ? block.length / kStreams : block.length) & -(4 * kN);
    const int64_t stride = alone ? length : share * block.outer_stride;
    const int64_t done = alone ? kStreams * length : length;

    Vector<Op> v[kStreams];
#pragma GCC unroll 4
    for (auto& total : v) total = Op::Identity();
    FoldAbreast(op, source.data() + at, stride, length, v);
    if (done < block.length) {
#pragma GCC unroll 4
      for (int k = 0; k < kStreams; ++k) {
        if (alone && k > 0) break;
        const int64_t start = at + k * stride;
        for (int64_t i = done; i < last; i += kN) {
          v[k] = Op::Combine(v[k], op.Load(source.data() + start + i));
        }
        v[k] = Op::Combine(
            v[k], hn::IfThenElse(used, op.Load(source.Padded(start + last)),
                                 Op::Identity()));
      }
    }

    typename Op::Lane lanes[2 * kN];
    StoreFanned<Op>(v, lanes);
    auto totals = hn::LoadU(Tag<Op>(), lanes);
    for (int64_t left = kN / kStreams; left > 1; left /= 2)
      totals = Halve<Op>(totals, totals);
    hn::StoreU(totals, Tag<Op>(), lanes);
    if (alone) {
      const auto lane = [&](int k)
                            HWY_ATTR { return hn::Set(Tag<Op>(), lanes[k]); };
      out[row] = hn::GetLane(Op::Combine(Op::Combine(lane(0), lane(1)),
                                         Op::Combine(lane(2), lane(3))));
    } else {
#pragma GCC unroll 4
      for (int k = 0; k < kStreams; ++k) out[row + k * share] = lanes[k];
    }
  }
}

template <class Op>
HWY_INLINE void FoldRows(const KeyCode& code, const Source<Op>& source,
                         const Block& block, typename Op::Lane* out) {
  if (block.length >= 16 * kLanes<Op>)
    return FoldLongRows(code, source, block, out);
  // SSE2 is there to be right, and is not worth the time to compile more loops.
  if constexpr (HWY_TARGET != HWY_SSE2) {
    if (block.outer_stride == block.length && block.outer >= kLanes<Op>) {
      const Op op(code);
      const auto* const in = source.data();
      if (block.length == 2) return FoldTinyRows<2>(op, in, block.outer, out);
      if (block.length == 3) return FoldTinyRows<3>(op, in, block.outer, out);
      if (block.length == 4) return FoldTinyRows<4>(op, in, block.outer, out);
    }
  }
  FoldMediumRows(code, source, block, out);
}

}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_REDUCE_ROWS_INL_H_
