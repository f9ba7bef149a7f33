// How kernels split their work.

#ifndef TENSORD_KERNELS_CORE_THREAD_POOL_H_
#define TENSORD_KERNELS_CORE_THREAD_POOL_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/shape.h"

namespace tensord {

class ThreadPool {
 public:
  // `thread` tells apart those that work on one call, for indexing scratch
  // memory. It is below both size() and the number of tasks.
  using Task = absl::FunctionRef<void(int64_t index, int thread)>;

  virtual ~ThreadPool() = default;

  // The most threads that can work on one call, the caller included.
  virtual int size() const = 0;

  // Runs `task` for each index in [0, count) and returns when all have ended.
  // The caller works too, and is alone if no other thread is idle, so tasks
  // must not wait for each other. They must not call ParallelFor either.
  virtual void ParallelFor(int64_t count, Task task) = 0;

  // Whether nobody wants the result any more. From then on, tasks that have not
  // started are skipped; one that may take long should ask as it goes.
  virtual bool stop_requested() const { return false; }
};

// Runs tasks on `pool` until `stop` is set. Thread-safe if `pool` is.
class StoppablePool final : public ThreadPool {
 public:
  StoppablePool(ThreadPool& pool, const std::atomic<bool>& stop)
      : pool_(pool), stop_(stop) {}

  int size() const override { return pool_.size(); }
  void ParallelFor(int64_t count, Task task) override;
  bool stop_requested() const override {
    return stop_.load(std::memory_order_relaxed);
  }

 private:
  ThreadPool& pool_;
  const std::atomic<bool>& stop_;
};

// Runs everything on the calling thread, and stops when `parent` does. It is
// the pool for a kernel that runs inside one of `parent`'s tasks.
class InlinePool final : public ThreadPool {
 public:
  explicit InlinePool(const ThreadPool* parent) : parent_(*parent) {}

  int size() const override { return 1; }
  void ParallelFor(int64_t count, Task task) override;
  bool stop_requested() const override { return parent_.stop_requested(); }

 private:
  const ThreadPool& parent_;
};

// Runs everything on the calling thread, and never stops. Thread-safe.
ThreadPool& SerialPool();

// The memory traffic that makes a task worth handing to another thread: about
// 15 microseconds, several times the cost of waking it.
inline constexpr int64_t kTaskBytes = 512 << 10;

// How many items make a task, if each reads and writes `item_bytes` in all.
constexpr int64_t GrainFor(int64_t item_bytes) {
  return CeilDiv(kTaskBytes, std::max<int64_t>(item_bytes, 1));
}

// Covers [0, count) with calls of `body(begin, end, thread)`, `grain` items
// each. The ranges do not depend on the pool, so neither can a result.
void ParallelRanges(
    ThreadPool& pool, int64_t count, int64_t grain,
    absl::FunctionRef<void(int64_t begin, int64_t end, int thread)> body);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_THREAD_POOL_H_
