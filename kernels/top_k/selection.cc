#include "kernels/top_k/selection.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/top_k/sort.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/top_k/selection.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/reduce/keys-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::top_k::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Op>
void Scan(const void* source, int64_t count, Selection& selection) {
  using Key = Op::Lane;
  const typename Op::D d;
  constexpr int64_t kN = hn::MaxLanes(d);
  const Op op(selection.code());
  const auto* in = static_cast<const Key*>(source);
  // Looks at the first `used` lanes of `from`, which is a copy of in[at].
  const auto sift = [&](const Key* from, int64_t at, int64_t used) HWY_ATTR {
    const auto keys = op.Load(from);
    uint64_t lanes = ~uint64_t{0} >> (64 - used);
    if (selection.full()) {
      lanes &= hn::BitsFromMask(d, hn::Gt(keys, hn::Set(d, selection.bar())));
    }
    if (lanes == 0) return;
    Key stored[kN];
    hn::StoreU(keys, d, stored);
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      selection.Admit(stored[lane], at + lane);
    }
  };
  int64_t i = 0;
  for (; i + kN <= count; i += kN) sift(in + i, i, kN);
  if (i == count) return;
  Key rest[kN];
  hn::StoreU(hn::LoadN(d, in + i, count - i), d, rest);
  sift(rest, i, count - i);
}

void SetScan(DType dtype, Order& order) {
  order.scan = reduce::HWY_NAMESPACE::VisitKeys(
      reduce::KeyType(dtype), IsFloat(dtype),
      []<class Op>() -> decltype(Order::scan) { return &Scan<Op>; });
}

}  // namespace
}  // namespace tensord::top_k::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::top_k {
namespace {

constexpr auto kIsBetter = [](const Candidate& a, const Candidate& b) {
  return a.key > b.key || (a.key == b.key && a.index < b.index);
};

// Puts `candidate` in the place of heap[at], or below it if it is better than
// what is there.
void SiftDown(absl::Span<Candidate> heap, size_t at, Candidate candidate) {
  for (size_t child = 2 * at + 1; child < heap.size(); child = 2 * at + 1) {
    child += child + 1 < heap.size() && kIsBetter(heap[child], heap[child + 1]);
    if (kIsBetter(heap[child], candidate)) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = candidate;
}

}  // namespace

HWY_EXPORT(SetScan);

Order::Order(DType dtype, bool largest)
    : code(reduce::OrderKeys(dtype, largest)),
      ties(reduce::OrderTies(dtype, largest)),
      last_tie(reduce::LowestKey(dtype)) {
  // The keys of floats put NaN first either way. Here it is the largest.
  if (code.is_float && !largest) {
    ties = {reduce::HighestKey(dtype), code.nans - 1, code.nans};
    last_tie = reduce::LowestKey(dtype) + 2 * code.nans - 1;
    code.nans = -code.nans;
  }
  HWY_DYNAMIC_DISPATCH(SetScan)(dtype, *this);
}

void Selection::Admit(int64_t key, int64_t index_in_run) {
  if (full() && key <= bar_) return;
  const auto [top, low, high] = order_.ties;
  constexpr int64_t kLast = std::numeric_limits<int64_t>::min();
  const Candidate candidate{
      key <= order_.last_tie ? kLast : std::min(key, key <= high ? low : top),
      offered_ + index_in_run};
  if (full()) {
    if (candidate.key > heap_[0].key) SiftDown(heap_, 0, candidate);
  } else {
    heap_[size_++] = candidate;
    if (!full()) return;
    for (size_t at = size_ / 2; at-- > 0 && !stop_.After(1);) {
      SiftDown(heap_, at, heap_[at]);
    }
  }
  const int64_t worst = heap_[0].key;
  bar_ = worst == low ? high : std::max(worst, order_.last_tie);
}

absl::Span<const Candidate> Selection::Finish() {
  if (!stop_.stopped()) Sort(heap_, kIsBetter, stop_);
  return heap_.first(stop_.stopped() ? 0 : size_);
}

}  // namespace tensord::top_k
#endif
