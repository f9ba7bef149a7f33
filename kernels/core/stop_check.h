// Lets a long loop notice that nobody wants its result any more.

#ifndef TENSORD_KERNELS_CORE_STOP_CHECK_H_
#define TENSORD_KERNELS_CORE_STOP_CHECK_H_

#include <algorithm>
#include <cstdint>

namespace tensord {

class ThreadPool;

// Polls a pool's stop_requested() once for every so much work, which is seldom
// enough to cost nothing. Each task has its own:
//
//   StopCheck stop(args.pool);
//   for (int64_t i = 0; i < count && !stop.After(1); ++i) ...
//
// A unit of work is one operation on one element.
class StopCheck {
 public:
  // Microseconds of a vector loop, and 20 ms of the slowest operation.
  static constexpr int64_t kPeriod = 1 << 16;

  explicit StopCheck(const ThreadPool& pool) : pool_(pool) {}

  StopCheck(const StopCheck&) = delete;
  StopCheck& operator=(const StopCheck&) = delete;

  // Counts `work`, and returns whether to stop. Once true, it stays so.
  bool After(int64_t work) {
    credit_ -= work;
    return credit_ <= 0 && Poll();
  }

  // Whether After() has returned true, so that something was left undone.
  bool stopped() const { return credit_ <= 0; }

  // Covers [0, count) with calls of `body(begin, end)`, unless it has to stop.
  // Each item is `work` units.
  template <typename Body>
  void ForEachRange(int64_t count, int64_t work, Body body) {
    const int64_t step = work == 1 ? kPeriod : (kPeriod + work - 1) / work;
    for (int64_t begin = 0; begin < count; begin += step) {
      const int64_t end = std::min(begin + step, count);
      if (After((end - begin) * work)) return;
      body(begin, end);
    }
  }

 private:
  [[gnu::cold]] bool Poll();

  const ThreadPool& pool_;
  int64_t credit_ = kPeriod;  // The work left before the next poll.
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_STOP_CHECK_H_
