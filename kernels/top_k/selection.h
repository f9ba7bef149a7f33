// The best elements of one set, as it is offered a run at a time.

#ifndef TENSORD_KERNELS_TOP_K_SELECTION_H_
#define TENSORD_KERNELS_TOP_K_SELECTION_H_

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/core/dtype.h"
#include "kernels/core/stop_check.h"
#include "kernels/reduce/keys.h"

namespace tensord::top_k {

struct Candidate {
  int64_t key;  // The lowest that ties with the element's.
  int64_t index;
};

class Selection;

// What the selections of one kernel have in common.
struct Order {
  Order(DType dtype, bool largest);

  reduce::KeyCode code;
  reduce::KeyTies ties;
  int64_t last_tie;  // The keys up to this one tie as well.

  // Calls Admit() for every element whose key exceeds the selection's bar.
  void (*scan)(const void* in, int64_t count, Selection& selection);
};

class Selection {
 public:
  // Keeps as many elements as `heap` has room for. The arguments must outlive
  // it.
  // Once it has had to stop, what it holds means nothing.
  Selection(const Order& order, absl::Span<Candidate> heap, StopCheck& stop)
      : order_(order), heap_(heap), stop_(stop) {}

  // Takes the set's next `count` elements.
  void Offer(const void* in, int64_t count) {
    order_.scan(in, count, *this);
    offered_ += count;
  }

  // The best first, or none if it had to stop. At least as many must have been
  // offered.
  absl::Span<const Candidate> Finish();

  // For Order::scan. Until the heap is full there is no bar.
  const reduce::KeyCode& code() const { return order_.code; }
  bool full() const { return size_ == heap_.size(); }
  int64_t bar() const { return bar_; }
  void Admit(int64_t key, int64_t index_in_run);

 private:
  const Order& order_;
  absl::Span<Candidate> heap_;  // Once full, it has the worst at the front.
  StopCheck& stop_;
  size_t size_ = 0;
  int64_t offered_ = 0;
  int64_t bar_ = 0;
};

}  // namespace tensord::top_k

#endif  // TENSORD_KERNELS_TOP_K_SELECTION_H_
