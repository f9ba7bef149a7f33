// What the scheduler runs.

#ifndef TENSORD_SERVER_RUNTIME_SCHEDULER_JOB_H_
#define TENSORD_SERVER_RUNTIME_SCHEDULER_JOB_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "kernels/core/thread_pool.h"

namespace tensord {

// Shared by the jobs of one call, and outlives them. See Scheduler::Cancel().
struct Cancellation {
  std::atomic<bool> requested = false;
};

// Exactly one of Run() and Abandon() is called, under no lock.
class Job {
 public:
  virtual ~Job() = default;

  // Roughly how long it takes, as the bytes that a thread could move meanwhile.
  virtual int64_t cost() const = 0;

  virtual const Cancellation& cancellation() const = 0;

  // An errand, such as planning, is work that requests wait for. It always runs
  // on a worker, by itself, and no batch delay holds it up.
  virtual bool is_errand() const { return false; }

  // `batch_size` counts the jobs dispatched together, this one included.
  virtual void Run(ThreadPool& pool, int batch_size) = 0;

  virtual void Abandon(absl::Status why) = 0;
};

using Jobs = std::vector<std::unique_ptr<Job>>;

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_SCHEDULER_JOB_H_
