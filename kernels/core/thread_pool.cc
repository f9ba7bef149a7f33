#include "kernels/core/thread_pool.h"

namespace tensord {

void StoppablePool::ParallelFor(int64_t count, Task task) {
  pool_.ParallelFor(count, [&](int64_t index, int thread) {
    if (!stop_requested()) task(index, thread);
  });
}

void InlinePool::ParallelFor(int64_t count, Task task) {
  for (int64_t index = 0; index < count && !stop_requested(); ++index) {
    task(index, 0);
  }
}

ThreadPool& SerialPool() {
  class Serial final : public ThreadPool {
   public:
    int size() const override { return 1; }
    void ParallelFor(int64_t count, Task task) override {
      for (int64_t index = 0; index < count; ++index) task(index, 0);
    }
  };
  static auto* const pool = new Serial;
  return *pool;
}

void ParallelRanges(
    ThreadPool& pool, int64_t count, int64_t grain,
    absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body) {
  if (count <= grain) {
    // It may read what tasks that were skipped should have written.
    if (count > 0 && !pool.stop_requested()) body(0, count, 0);
    return;
  }
  pool.ParallelFor(CeilDiv(count, grain), [&](int64_t index, int thread) {
    body(index * grain, std::min(count, (index + 1) * grain), thread);
  });
}

}  // namespace tensord
