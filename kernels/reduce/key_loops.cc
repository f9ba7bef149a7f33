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

// Visits `rows` rows from offset `at` on, `step` apart, and counts them from 0.
// Each column notes the latest that reaches its threshold, or -1.
template <class Op>
HWY_INLINE void NoteMatches(const Op& op, const Source<Op>& source, int64_t at,
                            int64_t rows, int64_t step, int64_t width,
                            const typename Op::Lane* thresholds,
                            typename Op::Lane* notes) {
  const Tag<Op> d;
  for (int64_t band = 0; band < rows; band += kBandRows) {
    const int64_t end = std::min(band + kBandRows, rows);
    for (int64_t w = 0; w < width; w += kLanes<Op>) {
      const auto threshold = hn::LoadU(d, thresholds + w);
      auto note = band == 0 ? hn::Set(d, -1) : hn::LoadU(d, notes + w);
      auto row = hn::Set(d, band);
      for (int64_t i = band; i < end; ++i, row = hn::Add(row, hn::Set(d, 1))) {
        const auto keys = op.Load(source.Padded(at + i * step + w));
        note = hn::IfThenElse(hn::Lt(keys, threshold), note, row);
      }
      hn::StoreU(note, d, notes + w);
    }
  }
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
HWY_INLINE void LocateInColumns(const Op& op, const Source<Op>& source,
                                const Block& block,
                                const typename Op::Lane* thresholds, bool last,
                                int64_t* out) {
  using Key = Op::Lane;
  const int64_t run = std::min<int64_t>(block.length, hwy::LimitsMax<Key>());
  const int64_t start = last ? 0 : (block.length - 1) * block.stride;
  const int64_t step = last ? block.stride : -block.stride;
  Results notes;
  for (int64_t done = 0; done < block.length; done += run) {
    for (int64_t o = 0; o < block.outer; ++o) {
      NoteMatches(op, source, o * block.outer_stride + start + done * step,
                  std::min(run, block.length - done), step, block.width,
                  thresholds + o * block.width,
                  notes.as<Key>() + o * block.width);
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
  LocateInColumns(op, source, block, keys, last, out);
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
