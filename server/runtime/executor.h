// Takes requests of either protocol from a plan to a result: reserves their
// memory, queues them and runs them.

#ifndef TENSORD_SERVER_RUNTIME_EXECUTOR_H_
#define TENSORD_SERVER_RUNTIME_EXECUTOR_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "base/model_memory.h"
#include "kernels/core/kernel.h"
#include "server/graph/ir/limits.h"
#include "server/graph/plan/plan.h"
#include "server/runtime/memory/buffer_pool.h"
#include "server/runtime/plan_provider.h"
#include "server/runtime/scheduler/scheduler.h"
#include "server/runtime/task.h"
#include "server/telemetry/metrics.h"

namespace tensord {

// Thread-safe. Must outlive the results it hands out.
class Executor {
 public:
  struct Options {
    int threads = 1;
    Backend backend = Backend::kAuto;
    BatchOptions batch;
    Limits limits;
    int64_t memory_budget = int64_t{1} << 30;  // See MemoryShares for both.
    int64_t memory_limit = int64_t{1} << 60;
    int64_t max_queued = Scheduler::Options().max_queued;
  };

  // `metrics` must outlive the executor, and not be scraped after it has gone.
  Executor(const Options& options, Metrics& metrics);

  // Reserves all the memory that `task` will need and adds its job to `jobs`,
  // for Submit(). If there is no room or nothing to run, finishes it instead.
  void Admit(std::shared_ptr<const Plan> plan, std::unique_ptr<Task> task,
             Jobs& jobs);
  void Submit(Jobs jobs, bool pipelined) {
    scheduler_.Submit(std::move(jobs), pipelined);
  }

  // Finishes the tasks of `cancellation` with CANCELLED: at once if they are
  // waiting for a plan or a worker, and soon if they are running.
  void Cancel(Cancellation& cancellation) {
    scheduler_.Cancel(cancellation);
    plans_.Cancel(cancellation);
  }

  // A buffer, with its share of the budget. Fails as MemoryBudget::Reserve().
  absl::StatusOr<HeldBuffer> Allocate(int64_t bytes);

  int threads() const { return options_.threads; }
  const Limits& limits() const { return options_.limits; }
  PlanProvider& plans() { return plans_; }
  Scheduler& scheduler() { return scheduler_; }
  MemoryBudget& budget() { return budget_; }
  // Counts, a second time, the inputs of requests that will need more memory as
  // they go. It is a quarter of the budget, so that they leave each other room.
  MemoryBudget& lobby() { return lobby_; }
  BufferPool& buffers() { return buffers_; }

  // The budget shrinks and grows with what this holds.
  ModelMemory& model_memory() { return model_memory_; }

 private:
  class Execution;

  void MakeRoomForModels(int64_t bytes);
  void ExportMetrics();

  const Options options_;
  Metrics& metrics_;
  std::atomic<int64_t> merged_rows_ = 0;
  std::atomic<int64_t> merged_batches_ = 0;
  MemoryBudget budget_;
  MemoryBudget lobby_;
  BufferPool buffers_;
  ModelMemory model_memory_;
  PlanProvider plans_;
  Scheduler scheduler_;  // Last, since its jobs use all the others.
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_EXECUTOR_H_
