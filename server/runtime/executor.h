// Takes requests of either protocol from a plan to a result: reserves their
// memory, queues them and runs them.

#ifndef TENSORD_SERVER_RUNTIME_EXECUTOR_H_
#define TENSORD_SERVER_RUNTIME_EXECUTOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "kernels/core/kernel.h"
#include "server/graph/ir/limits.h"
#include "server/graph/plan/plan.h"
#include "server/runtime/memory/buffer_pool.h"
#include "server/runtime/plan_cache.h"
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
    int64_t memory_budget = int64_t{1} << 30;
    int64_t max_queued = Scheduler::Options().max_queued;
  };

  // `metrics` must outlive the executor, and not be scraped after it has gone.
  Executor(const Options& options, Metrics& metrics);

  const Limits& limits() const { return options_.limits; }

  // Null unless a plan was added under `key` and is still cached.
  std::shared_ptr<const Plan> FindPlan(std::string_view key) {
    return plans_.Find(key);
  }
  std::shared_ptr<const Plan> AddPlan(std::string key, const Graph& graph);
  void ForgetPlans(std::string_view prefix) { plans_.Erase(prefix); }

  // Reserves all the memory that `task` will need and adds its job to `jobs`,
  // for Submit(). If there is no room, finishes the task instead.
  void Admit(std::shared_ptr<const Plan> plan, std::unique_ptr<Task> task,
             Jobs& jobs);
  void Submit(Jobs jobs, bool pipelined) {
    scheduler_.Submit(std::move(jobs), pipelined);
  }

  Scheduler& scheduler() { return scheduler_; }
  MemoryBudget& budget() { return budget_; }
  BufferPool& buffers() { return buffers_; }

 private:
  class Execution;

  void ExportMetrics();

  const Options options_;
  Metrics& metrics_;
  PlanCache plans_;
  MemoryBudget budget_;
  BufferPool buffers_;
  Scheduler scheduler_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_EXECUTOR_H_
