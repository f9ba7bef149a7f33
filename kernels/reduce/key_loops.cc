// The loops of loops.h that find the largest key, and where it is.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/reduce/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce/key_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/reduce/fold-inl.h"
#include "kernels/reduce/keys-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace {

// Bit i tells whether element `at` + i reaches `threshold`. `count` is 1 to 64.
template <class Op>
HWY_INLINE uint64_t Matches(const Op& op, const Source<Op>& source, int64_t at,
                            int64_t count, Vector<Op> threshold) {
  uint64_t misses = 0;
  for (int64_t i = 0; i < count; i += kLanes<Op>) {
    const auto miss = hn::Lt(op.Load(source.Padded(at + i)), threshold);
    misses |= hn::BitsFromMask(Tag<Op>(), miss) << i;
  }
  return ~misses & (~uint64_t{0} >> (64 - count));
}

template <class Op>
HWY_INLINE void LocateInRows(const Op& op, const Source<Op>& source,
                             const Block& block,
                             const typename Op::Lane* thresholds, bool last,
                             int64_t* out) {
  const int64_t start = last ? (block.length - 1) & -64 : 0;
  const int64_t step = last ? -64 : 64;
  for (int64_t o = 0; o < block.outer; ++o) {
    const auto threshold = hn::Set(Tag<Op>(), thresholds[o]);
    int64_t found = -1;
    for (int64_t i = start; 0 <= i && i < block.length; i += step) {
      const uint64_t bits =
          Matches(op, source, o * block.outer_stride + i,
                  std::min<int64_t>(64, block.length - i), threshold);
      if (bits == 0) continue;
      found = i + (last ? 63 - std::countl_zero(bits) : std::countr_zero(bits));
      break;
    }
    out[o] = found;
  }
}

// NoteMatches() visits `rows` rows from offset `at` on, `step` apart, and
// counts them from 0. Each column notes the latest that reaches its threshold,
// or -1.
template <class Op>
struct Visit {
  int64_t at;
  int64_t rows;
  int64_t step;
  const typename Op::Lane* thresholds;
  typename Op::Lane* notes;
};

// Rows [begin, end) of kVectors vectors of columns from `w` on.
template <int kVectors, class Op>
HWY_INLINE void NoteStrip(const Op& op, const Source<Op>& source,
                          const Visit<Op>& visit, int64_t begin, int64_t end,
                          int64_t w) {
  const Tag<Op> d;
  constexpr int64_t kN = kLanes<Op>;
  Vector<Op> notes[kVectors], targets[kVectors];
#pragma GCC unroll 4
  for (int k = 0; k < kVectors; ++k) {
    notes[k] =
        begin == 0 ? hn::Set(d, -1) : hn::LoadU(d, visit.notes + w + k * kN);
    targets[k] = op.Target(hn::LoadU(d, visit.thresholds + w + k * kN));
  }
  auto row = hn::Set(d, begin);
  int64_t at = visit.at + begin * visit.step + w;
  for (int64_t i = begin; i < end; ++i, at += visit.step) {
    const auto* const in =
        kVectors == 1 ? source.Padded(at) : source.data() + at;
#pragma GCC unroll 4
    for (int k = 0; k < kVectors; ++k) {
      notes[k] =
          hn::IfThenElse(op.Misses(in + k * kN, targets[k]), notes[k], row);
    }
    row = hn::Add(row, hn::Set(d, 1));
  }
#pragma GCC unroll 4
  for (int k = 0; k < kVectors; ++k)
    hn::StoreU(notes[k], d, visit.notes + w + k * kN);
}

template <class Op>
HWY_INLINE void NoteMatches(const Op& op, const Source<Op>& source,
                            const Visit<Op>& visit, int64_t width) {
  constexpr int64_t kN = kLanes<Op>;
  // A band is short enough that the L1 cache keeps what its strips share.
  const int64_t band = width > 32 * kN ? 8 : 64;
  for (int64_t begin = 0; begin < visit.rows; begin += band) {
    const int64_t end = std::min(begin + band, visit.rows);
    int64_t w = 0;
    for (; w + 4 * kN <= width; w += 4 * kN)
      NoteStrip<4>(op, source, visit, begin, end, w);
    for (; w < width; w += kN) NoteStrip<1>(op, source, visit, begin, end, w);
  }
}

// The same for dense columns so narrow that a vector holds a `group` of rows.
// It goes forward, and keeps the highest count instead of the latest.
template <class Op>
HWY_INLINE void NoteNarrowMatches(const Op& op, const Source<Op>& source,
                                  const Visit<Op>& visit, int64_t width,
                                  int64_t group, Vector<Op> row_of_lane) {
  const Tag<Op> d;
  const bool forward = visit.step > 0;
  const auto column =
      hn::Sub(hn::Iota(d, 0), hn::Mul(row_of_lane, hn::Set(d, width)));
  const auto threshold = hn::TableLookupLanes(hn::LoadU(d, visit.thresholds),
                                              hn::IndicesFromVec(d, column));
  const auto advance = hn::Set(d, forward ? group : -group);
  auto row =
      forward ? row_of_lane : hn::Sub(hn::Set(d, visit.rows - 1), row_of_lane);
  int64_t at = forward ? visit.at : visit.at + (visit.rows - 1) * visit.step;
  auto notes = hn::Set(d, -1);
  const auto matches = [&]() HWY_ATTR {
    return hn::Or(
        row, hn::VecFromMask(d, hn::Lt(op.Load(source.Padded(at)), threshold)));
  };
  int64_t left = visit.rows;
  for (; left > group; left -= group, at += group * width) {
    notes = hn::Max(notes, matches());
    row = hn::Add(row, advance);
  }
  notes = hn::IfThenElse(hn::FirstN(d, left * width), hn::Max(notes, matches()),
                         notes);
  hn::StoreU(FoldGroup<Op>(notes, group, width), d, visit.notes);
}

// Where there is a note, sets `out` to (`base` + note) ^ `flip`.
template <typename Key>
HWY_NOINLINE void StoreNotes(const Key* notes, int64_t count, int64_t base,
                             int64_t flip, bool first, int64_t* out) {
  const hn::ScalableTag<int64_t> d;
  constexpr int64_t kN = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kN <= count; i += kN) {
    const auto narrow = hn::LoadU(hn::Rebind<Key, decltype(d)>(), notes + i);
    hn::Vec<decltype(d)> note;
    if constexpr (sizeof(Key) == 8) {
      note = narrow;
    } else {
      note = hn::PromoteTo(d, narrow);
    }
    const auto index =
        hn::Xor(hn::Add(note, hn::Set(d, base)), hn::Set(d, flip));
    const auto old = first ? note : hn::LoadU(d, out + i);
    hn::StoreU(hn::IfNegativeThenElse(note, old, index), d, out + i);
  }
  for (; i < count; ++i) {
    out[i] = notes[i] >= 0 ? (base + notes[i]) ^ flip : first ? -1 : out[i];
  }
}

// Goes through the rows so that the wanted match comes last, in runs that a
// lane can count.
template <class Op>
HWY_NOINLINE void LocateInColumns(const KeyCode& code, const Source<Op>& source,
                                  const Block block,
                                  const typename Op::Lane* thresholds,
                                  bool last, int64_t* out) {
  using Key = Op::Lane;
  const Op op(code);
  const int64_t run = std::min<int64_t>(block.length, hwy::LimitsMax<Key>());
  const int64_t start = last ? 0 : (block.length - 1) * block.stride;
  const int64_t step = last ? block.stride : -block.stride;
  const int64_t group = GroupOf<Op>(block);
  Key row_of_lane[kLanes<Op>];
  for (int i = 0; group > 1 && i < kLanes<Op>; ++i)
    row_of_lane[i] = i / static_cast<int>(block.width);
  Results notes;
  for (int64_t done = 0; done < block.length; done += run) {
    for (int64_t o = 0; o < block.outer; ++o) {
      const Visit<Op> visit = {o * block.outer_stride + start + done * step,
                               std::min(run, block.length - done), step,
                               thresholds + o * block.width,
                               notes.as<Key>() + o * block.width};
      if (group > 1) {
        NoteNarrowMatches(op, source, visit, block.width, group,
                          hn::LoadU(Tag<Op>(), row_of_lane));
      } else {
        NoteMatches(op, source, visit, block.width);
      }
    }
    // Backward, visit v is of row length - 1 - v, which is ~(v - length).
    StoreNotes(notes.as<Key>(), block.results(),
               last ? done : done - block.length, last ? 0 : -1, done == 0,
               out);
  }
}

template <class Op>
void Locate(const void* in, const Block& shared, const KeyCode& code,
            const void* thresholds, bool last, int64_t* out) {
  const Block block = shared;  // No store can alias a copy.
  const Op op(code);
  const Source<Op> source(in, block);
  const auto* keys = static_cast<const typename Op::Lane*>(thresholds);
  if (block.is_rows()) return LocateInRows(op, source, block, keys, last, out);

  LocateInColumns(code, source, block, keys, last, out);
}

Loops FindKeyLoops(DType key, bool is_float) {
  return VisitKeys(key, is_float, [&]<class Op>() { return LoopsOf<Op>(key); });
}

LocateFunction FindKeyLocate(DType key, bool is_float) {
  return VisitKeys(key, is_float,
                   []<class Op>() -> LocateFunction { return &Locate<Op>; });
}

}  // namespace
}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::reduce {

HWY_EXPORT(FindKeyLoops);
HWY_EXPORT(FindKeyLocate);

Loops KeyLoops(DType key, bool is_float) {
  return HWY_DYNAMIC_DISPATCH(FindKeyLoops)(key, is_float);
}

LocateFunction FindLocate(DType key, bool is_float) {
  return HWY_DYNAMIC_DISPATCH(FindKeyLocate)(key, is_float);
}

}  // namespace tensord::reduce
#endif
