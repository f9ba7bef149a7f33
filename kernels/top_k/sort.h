// A sort that can be stopped.

#ifndef TENSORD_KERNELS_TOP_K_SORT_H_
#define TENSORD_KERNELS_TOP_K_SORT_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <random>
#include <utility>

#include "absl/types/span.h"
#include "kernels/core/stop_check.h"

namespace tensord::top_k {

// Sorts `items`, of which no two are equal under `less`. If it has to stop, it
// leaves them in some other order.
//
// It is a quicksort down to ranges that std::sort() finishes in a millisecond.
template <typename T, typename Less>
void Sort(absl::Span<T> items, Less less, StopCheck& stop) {
  constexpr size_t kShort = 1 << 13;
  while (items.size() > kShort) {
    // Pivots cannot change the result. Taking them from the address keeps a
    // caller from arranging for the worst ones.
    std::minstd_rand random(reinterpret_cast<uintptr_t>(items.data()));
    std::swap(items.back(), items[random() % items.size()]);
    size_t below = 0;
    for (size_t i = 0; i + 1 < items.size(); ++i) {
      if (stop.After(1)) return;
      if (less(items[i], items.back())) std::swap(items[i], items[below++]);
    }
    std::swap(items[below], items.back());
    absl::Span<T> shorter = items.first(below);
    items.remove_prefix(below + 1);
    if (shorter.size() > items.size()) std::swap(shorter, items);
    Sort(shorter, less, stop);
  }
  if (stop.After(items.size() * std::bit_width(items.size()))) return;
  std::ranges::sort(items, less);
}

}  // namespace tensord::top_k

#endif  // TENSORD_KERNELS_TOP_K_SORT_H_
