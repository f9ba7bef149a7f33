// The workers: they run batches, and when idle help with each other's kernels.

#ifndef TENSORD_SERVER_RUNTIME_SCHEDULER_SCHEDULER_H_
#define TENSORD_SERVER_RUNTIME_SCHEDULER_SCHEDULER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "base/std_mutex.h"
#include "kernels/core/thread_pool.h"
#include "server/runtime/scheduler/batch_queue.h"
#include "server/runtime/scheduler/job.h"

namespace tensord {

// Thread-safe. An idle worker sleeps until it is needed. Only one that has just
// helped with a network polls a moment first, for the next stage.
//
// While no worker is free, a network gives way between its layers to jobs that
// are much shorter, for up to half of its time.
class Scheduler final : private ThreadPool {
 public:
  struct Options {
    int threads = 1;
    BatchOptions batch;
    int64_t max_queued = 16384;

    // A job that costs no more than this takes less time than waking a worker.
    int64_t tiny_cost = 32 << 10;

    // Called with the size of each batch, on the thread that runs it.
    std::function<void(int)> on_batch;
  };

  explicit Scheduler(Options options);

  // Runs what is queued, then ends the workers.
  ~Scheduler() override;

  // Queues the jobs, and abandons with UNAVAILABLE those there is no room for.
  // Unless there is a delay, a few tiny ones run on the calling thread instead,
  // as does a short one that finds a worker idle, unless it is `pipelined`: the
  // calling thread would have the next one to read meanwhile. Errands have a
  // queue of their own, without a limit, and take turns with batches.
  void Submit(Jobs jobs, bool pipelined = false);

  // Abandons with CANCELLED the jobs of `cancellation` that have not started,
  // and any submitted later. Queued ones go at once, however busy the workers.
  void Cancel(Cancellation& cancellation);

  // Abandons the queued jobs whose deadlines have passed. Workers do so too,
  // but only as they come to each.
  void Expire();

  // From now on no worker waits for a fuller batch.
  void StopDelaying();

  // Errands are not counted.
  int64_t queued() const;

  // For how long every worker has been on the batch it is running now.
  Clock::duration stalled_for() const;

 private:
  struct Split;

  int size() const override { return options_.threads; }
  void ParallelFor(int64_t count, Task task) override;

  bool AreTiny(const Jobs& jobs) const;
  void RunBatch(absl::Span<std::unique_ptr<Job>> batch, ThreadPool& pool,
                bool gives_way);
  void RunInTurns(absl::Span<std::unique_ptr<Job>> jobs, Dispatch dispatch,
                  ThreadPool& pool, bool gives_way);
  void RunShorterJobs(int64_t cost, uint64_t priority);
  BatchQueue::Decision Pop(Clock::time_point now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountQueued() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Work(int worker);
  bool Help() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AwaitNextSplit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;

  // For reading without the lock: the size of queue_, and with errands_ too.
  std::atomic<int64_t> queued_ = 0;
  std::atomic<int64_t> backlog_ = 0;

  std::atomic<int> skipping_ = 0;  // Short jobs running on callers' threads.
  std::atomic<int> networks_ = 0;  // Batches of them that are running.
  std::atomic<int64_t> splits_begun_ = 0;
  mutable StdMutex mutex_;
  std::condition_variable wake_;
  BatchQueue queue_ ABSL_GUARDED_BY(mutex_);
  BatchQueue errands_ ABSL_GUARDED_BY(mutex_){{.max_size = 1}};
  bool errands_turn_ ABSL_GUARDED_BY(mutex_) = true;
  std::vector<Split*> splits_ ABSL_GUARDED_BY(mutex_);
  std::vector<Clock::time_point> busy_since_ ABSL_GUARDED_BY(mutex_);
  int free_workers_ ABSL_GUARDED_BY(mutex_);
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;

  std::vector<std::jthread> workers_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_SCHEDULER_SCHEDULER_H_
