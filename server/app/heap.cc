#include "server/app/heap.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

namespace tensord {

void KeepHeapPages(int threads) {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  // Each arena keeps a peak of its own, so many would multiply the memory.
  mallopt(M_ARENA_MAX, std::clamp(threads / 2, 1, 8));
}

void ReturnFreePages() { malloc_trim(0); }

void Trimmer::Tick(Clock::time_point now, int64_t activity) {
  using namespace std::chrono_literals;
  if (now - last_look_ < 1s) return;
  last_look_ = now;
  buffers_.Trim();
  const bool idle = std::exchange(activity_at_look_, activity) == activity;
  // A server that is never idle still gives up the peak of a burst.
  if (activity == activity_at_trim_ || !(idle || now - last_trim_ > 30s)) {
    return;
  }
  last_trim_ = now;
  activity_at_trim_ = activity;
  ReturnFreePages();
}

}  // namespace tensord
