// What the loops that combine a block have in common. They take any `Op`:
//
//   using In, Lane;            // The types of elements and of results.
//   explicit Op(const KeyCode&);
//   V Load(const In*) const;   // A vector of terms.
//   static V Identity();
//   static V Combine(V, V);
//   // Optional: the terms of four vectors, `step` apart, combined.
//   V LoadFour(const In*, int64_t step) const;
//
// Each loop is a function of its own, with its own Op and Block, which no store
// can alias. That keeps them in registers.

#if defined(TENSORD_KERNELS_REDUCE_SOURCE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_KERNELS_REDUCE_SOURCE_INL_H_
#undef TENSORD_KERNELS_REDUCE_SOURCE_INL_H_
#else
#define TENSORD_KERNELS_REDUCE_SOURCE_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "kernels/reduce/block.h"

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

  // Whether a vector at `offset` may be read from data().
  bool Holds(int64_t offset) const { return offset < edge_; }

  HWY_INLINE const In* Padded(int64_t offset) const {
    if (HWY_LIKELY(Holds(offset))) return in_ + offset;
    return copy_ + std::min(offset - edge_, kLanes<Op>);
  }

 private:
  const In* in_;
  int64_t edge_;
  In copy_[2 * kLanes<Op>] = {};
};

template <class Op>
HWY_INLINE Vector<Op> LoadFour(const Op& op, const typename Op::In* in,
                               int64_t step) {
  if constexpr (requires { op.LoadFour(in, step); }) {
    return op.LoadFour(in, step);
  } else {
    return Op::Combine(
        Op::Combine(op.Load(in), op.Load(in + step)),
        Op::Combine(op.Load(in + 2 * step), op.Load(in + 3 * step)));
  }
}

// Combines `count` vectors, `step` apart from offset `at` on, onto `total`.
template <class Op>
HWY_INLINE Vector<Op> Accumulate(const Op& op, const Source<Op>& source,
                                 int64_t at, int64_t step, int64_t count,
                                 Vector<Op> total) {
  for (; count >= 4 && source.Holds(at + 3 * step);
       count -= 4, at += 4 * step) {
    total = Op::Combine(total, LoadFour(op, source.data() + at, step));
  }
  for (; count > 0; --count, at += step) {
    total = Op::Combine(total, op.Load(source.Padded(at)));
  }
  return total;
}

}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_KERNELS_REDUCE_SOURCE_INL_H_
