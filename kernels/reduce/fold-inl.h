// The three ways to combine a block with vectors, for any operation `Op`:
//
//   using In, Lane;            // The types of elements and of results.
//   explicit Op(const KeyCode&);
//   V Load(const In*) const;   // A vector of terms.
//   static V Identity();
//   static V Combine(V, V);

#if defined(TENSORD_KERNELS_REDUCE_FOLD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_REDUCE_FOLD_INL_H_
#undef TENSORD_KERNELS_REDUCE_FOLD_INL_H_
#else
#define TENSORD_KERNELS_REDUCE_FOLD_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

#include "hwy/highway.h"
#include "kernels/reduce/loops.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Op>
using Tag = hn::ScalableTag<typename Op::Lane>;

template <class Op>
using Vector = hn::Vec<Tag<Op>>;

template <class Op>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<Op>());

// A block's elements. A vector may start at any offset, as those that would
// cross the end come from a padded copy.
template <class Op>
class Source {
 public:
  using In = Op::In;

  Source(const void* in, const Block& block)
      : in_(static_cast<const In*>(in)),
        edge_(std::max<int64_t>(block.span() - kLanes<Op>, 0)) {
    if (edge_ > 0) {
      std::memcpy(copy_, in_ + edge_, kLanes<Op> * sizeof(In));
    } else {
      std::memcpy(copy_, in_, block.span() * sizeof(In));
    }
  }

  const In* data() const { return in_; }

  HWY_INLINE const In* Padded(int64_t offset) const {
    if (HWY_LIKELY(offset < edge_)) return in_ + offset;
    return copy_ + std::min(offset - edge_, kLanes<Op>);
  }

 private:
  const In* in_;
  int64_t edge_;
  In copy_[2 * kLanes<Op>] = {};
};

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
HWY_INLINE void FanLongRows(const Op& op, const Source<Op>& source,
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
    for (int64_t i = 0; i < whole; i += kLanes<Op>) {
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
HWY_INLINE void FoldRows(const Op& op, const Source<Op>& source,
                         const Block& block, typename Op::Lane* out) {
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
      FanLongRows(op, source, block, begin, end, to);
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

// Columns that fit one vector. It takes a group of rows at a time, and the
// group is folded onto its first row at the end.
template <class Op>
HWY_INLINE void FoldNarrow(const Op& op, const Source<Op>& source,
                           const Block& block, typename Op::Lane* out) {
  const Tag<Op> d;
  const hn::RebindToSigned<Tag<Op>> di;
  const int64_t group = block.stride == block.width
                            ? std::bit_floor<uint64_t>(std::min(
                                  kLanes<Op> / block.width, block.length))
                            : 1;
  const int64_t step = group * block.stride;
  const int64_t whole = (block.length - 1) & -group;
  const int64_t last = whole * block.stride;
  const auto used = hn::FirstN(d, (block.length - whole) * block.width);
  for (int64_t o = 0; o < block.outer; ++o, out += block.width) {
    const int64_t at = o * block.outer_stride;
    auto v =
        hn::IfThenElse(used, op.Load(source.Padded(at + last)), Op::Identity());
    for (int64_t i = 0; i < last; i += step) {
      v = Op::Combine(v, op.Load(source.Padded(at + i)));
    }
    for (int64_t half = group * block.width / 2; half >= block.width;
         half /= 2) {
      const auto upper = hn::And(hn::Add(hn::Iota(di, 0), hn::Set(di, half)),
                                 hn::Set(di, kLanes<Op> - 1));
      v = Op::Combine(v, hn::TableLookupLanes(v, hn::IndicesFromVec(d, upper)));
    }
    hn::StoreU(v, d, out);
  }
}

// Columns are swept a band of rows at a time: each row is a stream, and
// prefetchers follow only so many.
inline constexpr int64_t kBandRows = 8;

// Combines `rows` rows from offset `at` on into `out`, which is unset if
// `first`.
template <class Op>
HWY_INLINE void FoldBand(const Op& op, const Source<Op>& source,
                         const Block& block, int64_t at, int64_t rows,
                         bool first, typename Op::Lane* out) {
  const Tag<Op> d;
  constexpr int64_t kN = kLanes<Op>;
  int64_t w = 0;
  for (; w + 4 * kN <= block.width; w += 4 * kN) {
    Vector<Op> v[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      v[k] = first ? Op::Identity() : hn::LoadU(d, out + w + k * kN);
    }
    for (int64_t i = 0; i < rows; ++i) {
      const auto* row = source.data() + at + i * block.stride + w;
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        v[k] = Op::Combine(v[k], op.Load(row + k * kN));
      }
    }
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) hn::StoreU(v[k], d, out + w + k * kN);
  }
  for (; w < block.width; w += kN) {
    auto v = first ? Op::Identity() : hn::LoadU(d, out + w);
    for (int64_t i = 0; i < rows; ++i) {
      v = Op::Combine(v, op.Load(source.Padded(at + i * block.stride + w)));
    }
    hn::StoreU(v, d, out + w);
  }
}

template <class Op>
void Fold(const void* in, const Block& shared, const KeyCode& code,
          void* results) {
  const Block block = shared;  // No store can alias a copy.
  const Op op(code);
  const Source<Op> source(in, block);
  auto* out = static_cast<typename Op::Lane*>(results);
  if (block.is_rows()) return FoldRows(op, source, block, out);
  if (block.width <= kLanes<Op>) return FoldNarrow(op, source, block, out);
  for (int64_t o = 0; o < block.outer; ++o) {
    for (int64_t i = 0; i < block.length; i += kBandRows) {
      FoldBand(op, source, block, o * block.outer_stride + i * block.stride,
               std::min(kBandRows, block.length - i), i == 0,
               out + o * block.width);
    }
  }
}

template <class Op>
void Merge(const void* results, int64_t count, void* totals) {
  const Tag<Op> d;
  const auto* in = static_cast<const typename Op::Lane*>(results);
  auto* out = static_cast<typename Op::Lane*>(totals);
  for (int64_t i = 0; i < count; i += kLanes<Op>) {
    // What lies past the results is unset, and must raise no exception.
    const auto more =
        hn::IfThenElse(hn::FirstN(d, std::min(count - i, kLanes<Op>)),
                       hn::LoadU(d, in + i), Op::Identity());
    hn::StoreU(Op::Combine(hn::LoadU(d, out + i), more), d, out + i);
  }
}

inline constexpr int64_t kAnyLength = std::numeric_limits<int64_t>::max();

template <class Op>
Loops LoopsOf(DType result, int64_t max_length = kAnyLength,
              int64_t max_row_length = kAnyLength) {
  return {&Fold<Op>,  &Merge<Op>, result,
          kLanes<Op>, max_length, max_row_length};
}

}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_REDUCE_FOLD_INL_H_
