// What the scheduler runs.

#ifndef TENSORD_SERVER_RUNTIME_SCHEDULER_JOB_H_
#define TENSORD_SERVER_RUNTIME_SCHEDULER_JOB_H_

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "kernels/core/thread_pool.h"

namespace tensord {

// Shared by the jobs of one call, and outlives them. See Scheduler::Cancel().
struct Cancellation {
  std::atomic<bool> requested = false;
};

// Where a job stands in the queue, and for how long.
struct Urgency {
  static constexpr uint64_t kUnranked = std::numeric_limits<uint64_t>::max();

  uint64_t priority = kUnranked;  // The lowest number goes first.
  // It fails with DEADLINE_EXCEEDED unless it has started by then.
  Clock::time_point deadline = Clock::time_point::max();
  // For a job that carries on from another, when that one was queued.
  std::optional<Clock::time_point> since;
};

// The weights that a job's layers read.
struct LayerWeights {
  const void* model = nullptr;  // The same for jobs that read the same.
  int64_t bytes = 0;
};

struct Dispatch {
  int size = 1;  // The jobs that left the queue together.

  // Whether they are of one model and take turns, a layer at a time. Only the
  // first then fetches a layer's weights from main memory.
  bool merged = false;

  int position = 0;  // Of this job among them.
};

// It ends when Advance() returns true or Abandon() is called, under no lock.
class Job {
 public:
  virtual ~Job() = default;

  // Roughly how long it takes, as the bytes that a thread could move meanwhile.
  virtual int64_t cost() const = 0;

  virtual const Cancellation& cancellation() const = 0;

  // An errand, such as planning, is work that requests wait for. It always runs
  // on a worker, by itself, and no batch delay holds it up.
  virtual bool is_errand() const { return false; }

  virtual LayerWeights weights() const { return {}; }
  virtual Urgency urgency() const { return {}; }

  // Runs up to the end of its next layer, if it has layers, or else to its own.
  virtual bool Advance(ThreadPool& pool, Dispatch dispatch) = 0;

  virtual void Abandon(absl::Status why) = 0;
};

using Jobs = std::vector<std::unique_ptr<Job>>;

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_SCHEDULER_JOB_H_
