// Combines a block with vectors, for any `Op` of source-inl.h.

#if defined(TENSORD_KERNELS_REDUCE_FOLD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_REDUCE_FOLD_INL_H_
#undef TENSORD_KERNELS_REDUCE_FOLD_INL_H_
#else
#define TENSORD_KERNELS_REDUCE_FOLD_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "hwy/highway.h"
#include "kernels/core/streams.h"
#include "kernels/reduce/loops.h"
#include "kernels/reduce/rows-inl.h"
#include "kernels/reduce/source-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {

// How many of the block's rows one vector takes.
template <class Op>
HWY_INLINE int64_t GroupOf(const Block& block) {
  if (block.stride != block.width) return 1;
  return std::bit_floor<uint64_t>(
      std::clamp<int64_t>(kLanes<Op> / block.width, 1, block.length));
}

// Combines the `group` rows in `v` onto the first.
template <class Op>
HWY_INLINE Vector<Op> FoldGroup(Vector<Op> v, int64_t group, int64_t width) {
  const Tag<Op> d;
  const hn::RebindToSigned<Tag<Op>> di;
  for (int64_t half = group * width / 2; half >= width; half /= 2) {
    const auto upper = hn::And(hn::Add(hn::Iota(di, 0), hn::Set(di, half)),
                               hn::Set(di, kLanes<Op> - 1));
    v = Op::Combine(v, hn::TableLookupLanes(v, hn::IndicesFromVec(d, upper)));
  }
  return v;
}

// Columns that fit one vector, a group of rows at a time.
template <class Op>
HWY_NOINLINE void FoldNarrow(const KeyCode& code, const Source<Op>& source,
                             const Block block, typename Op::Lane* out) {
  const Op op(code);
  const Tag<Op> d;
  const int64_t group = GroupOf<Op>(block);
  const int64_t step = group * block.stride;
  const int64_t whole = (block.length - 1) & -group;
  const int64_t last = whole * block.stride;
  const int64_t loads = whole / group;
  const auto used = hn::FirstN(d, (block.length - whole) * block.width);
  for (int64_t o = 0; o < block.outer; ++o, out += block.width) {
    const int64_t at = o * block.outer_stride;
    auto v =
        hn::IfThenElse(used, op.Load(source.Padded(at + last)), Op::Identity());
    v = Accumulate(op, source, at, step, loads, v);
    hn::StoreU(FoldGroup<Op>(v, group, block.width), d, out);
  }
}

// Wider columns, each vector of them from top to bottom. It suits few rows, and
// those that all lie in a few pages.
template <class Op>
HWY_NOINLINE void FoldDownward(const KeyCode& code, const Source<Op>& source,
                               const Block block, typename Op::Lane* out) {
  const Op op(code);
  const Tag<Op> d;
  constexpr int64_t kN = kLanes<Op>;
  const int64_t size = block.length * block.stride;
  for (int64_t o = 0; o < block.outer; ++o, out += block.width) {
    const int64_t at = o * block.outer_stride;
    int64_t w = 0;
    for (; w + kN < block.width &&
           source.Holds(at + size - block.stride + w + kN);
         w += 2 * kN) {
      const auto* in = source.data() + at + w;
      Vector<Op> v[2] = {Op::Identity(), Op::Identity()};
      int64_t left = block.length;
      for (; left >= 4; left -= 4, in += 4 * block.stride) {
        v[0] = Op::Combine(v[0], LoadFour(op, in, block.stride));
        v[1] = Op::Combine(v[1], LoadFour(op, in + kN, block.stride));
      }
      for (; left > 0; --left, in += block.stride) {
        v[0] = Op::Combine(v[0], op.Load(in));
        v[1] = Op::Combine(v[1], op.Load(in + kN));
      }
      hn::StoreU(v[0], d, out + w);
      hn::StoreU(v[1], d, out + w + kN);
    }
    for (; w < block.width; w += kN) {
      hn::StoreU(Accumulate(op, source, at + w, block.stride, block.length,
                            Op::Identity()),
                 d, out + w);
    }
  }
}

// Wider columns of many rows, whose quarters are read abreast.
template <class Op>
HWY_NOINLINE void FoldAcross(const KeyCode& code, const Source<Op>& source,
                             const Block block, typename Op::Lane* out) {
  const Op op(code);
  const Tag<Op> d;
  constexpr int64_t kN = kLanes<Op>;
  const int64_t share = block.length / kStreams;
  const int64_t step = share * block.stride;
  const int64_t left_over = block.length % kStreams;
  for (int64_t o = 0; o < block.outer; ++o, out += block.width) {
    int64_t at = o * block.outer_stride;
    for (int64_t w = 0; w < block.width; w += kN) {
      hn::StoreU(Op::Identity(), d, out + w);
    }
    for (int64_t i = 0; i < share; ++i, at += block.stride) {
      const bool holds = source.Holds(at + (kStreams - 1) * step + block.width);
      const int64_t direct = holds ? block.width : block.width & -kN;
      const auto* const in = source.data() + at;
      int64_t w = 0;
#pragma GCC unroll 2
      for (; w < direct; w += kN) {
        hn::StoreU(
            Op::Combine(hn::LoadU(d, out + w), LoadFour(op, in + w, step)), d,
            out + w);
      }
      if (w < block.width) {
        hn::StoreU(Accumulate(op, source, at + w, step, kStreams,
                              hn::LoadU(d, out + w)),
                   d, out + w);
      }
    }
    at += (kStreams - 1) * step;
    for (int64_t i = 0; i < left_over; ++i, at += block.stride) {
      for (int64_t w = 0; w < block.width; w += kN) {
        hn::StoreU(
            Op::Combine(hn::LoadU(d, out + w), op.Load(source.Padded(at + w))),
            d, out + w);
      }
    }
  }
}

template <class Op>
void Fold(const void* in, const Block& block, const KeyCode& code,
          void* results) {
  const Source<Op> source(in, block);
  auto* out = static_cast<typename Op::Lane*>(results);
  if (block.is_rows()) return FoldRows(code, source, block, out);
  if (block.width <= kLanes<Op>) return FoldNarrow(code, source, block, out);
  const int64_t bytes = block.length * block.stride * sizeof(typename Op::In);
  if (block.length < 2 * kStreams || bytes < 2 * kShortestStream) {
    return FoldDownward(code, source, block, out);
  }
  FoldAcross(code, source, block, out);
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
