#include "server/runtime/executor.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/graph/plan/planner.h"

namespace tensord {

// A task on its way through the scheduler.
class Executor::Execution final : public Job {
 public:
  Execution(Executor& executor, std::shared_ptr<const Plan> plan,
            std::unique_ptr<Task> task)
      : executor_(executor), plan_(std::move(plan)), task_(std::move(task)) {}

  absl::Status Admit() {
    int64_t bytes = plan_->workspace_bytes() + task_->extra_bytes();
    for (int i = 0; i < std::ssize(plan_->inputs()); ++i) {
      if (!task_->InputInPlace(i)) bytes += plan_->inputs()[i].bytes();
    }
    for (int i = 0; i < std::ssize(plan_->outputs()); ++i) {
      if (!task_->OutputInPlace(i)) bytes += plan_->outputs()[i].bytes();
    }
    ABSL_ASSIGN_OR_RETURN(reservation_, executor_.budget_.Reserve(bytes));
    // It is best for the worker to copy the inputs, into its own cache. But a
    // message that waits would pin gRPC's buffers, which the budget cannot see.
    if (executor_.scheduler_.queued() > 0) {
      ABSL_RETURN_IF_ERROR(ReadInputs());
    }
    admitted_ = Clock::now();
    return absl::OkStatus();
  }

  int64_t cost() const override { return plan_->cost(); }
  const Cancellation& cancellation() const override {
    return task_->cancellation();
  }

  void Run(ThreadPool& pool, int batch_size) override {
    result_.queued = Clock::now() - admitted_;
    result_.batch_size = batch_size;
    if (absl::Status status = Compute(pool); !status.ok()) {
      return Abandon(std::move(status));
    }
    result_.extra = reservation_.Split(task_->extra_bytes());
    Finish(std::move(result_));
  }

  void Abandon(absl::Status why) override {
    result_ = {};
    Finish(std::move(why));
  }

 private:
  absl::StatusOr<HeldBuffer> Allocate(int64_t bytes) {
    Buffer buffer = executor_.buffers_.Take(bytes);
    if (buffer == nullptr) {
      return absl::UnavailableError(absl::StrCat(
          "memory: the system would not give ", bytes, " bytes; try again"));
    }
    return HeldBuffer{reservation_.Split(bytes), std::move(buffer)};
  }

  absl::Status ReadInputs() {
    const Clock::time_point start = Clock::now();
    has_inputs_ = true;
    absl::InlinedVector<std::byte*, 4> buffers;
    for (int i = 0; i < std::ssize(plan_->inputs()); ++i) {
      HeldBuffer& input = inputs_.emplace_back();
      if (!task_->InputInPlace(i)) {
        ABSL_ASSIGN_OR_RETURN(input, Allocate(plan_->inputs()[i].bytes()));
      }
      buffers.push_back(input.data.get());
    }
    ABSL_RETURN_IF_ERROR(task_->ReadInputs(buffers));
    result_.reading = Clock::now() - start;
    return absl::OkStatus();
  }

  absl::Status Compute(ThreadPool& pool) {
    if (!has_inputs_) {
      ABSL_RETURN_IF_ERROR(ReadInputs());
    }
    absl::InlinedVector<const std::byte*, 4> inputs;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      inputs.push_back(inputs_[i].data ? inputs_[i].data.get()
                                       : task_->InputInPlace(i));
    }
    absl::InlinedVector<std::byte*, 4> outputs;
    for (int i = 0; i < std::ssize(plan_->outputs()); ++i) {
      HeldBuffer& output = result_.outputs.emplace_back();
      if (!task_->OutputInPlace(i)) {
        ABSL_ASSIGN_OR_RETURN(output, Allocate(plan_->outputs()[i].bytes()));
      }
      outputs.push_back(output.data ? output.data.get()
                                    : task_->OutputInPlace(i));
    }
    HeldBuffer workspace;
    if (plan_->workspace_bytes() > 0) {
      ABSL_ASSIGN_OR_RETURN(workspace, Allocate(plan_->workspace_bytes()));
    }

    const Clock::time_point start = Clock::now();
    ABSL_RETURN_IF_ERROR(
        plan_->Run({inputs, outputs, workspace.data.get(), pool}));
    result_.computing = Clock::now() - start;
    for (const Plan::Stage& stage : plan_->stages()) {
      executor_.metrics_.CountKernelRun(stage.implementation());
    }
    return absl::OkStatus();
  }

  // The client may ask again as soon as it is answered, so memory goes first.
  void Finish(absl::StatusOr<Result> result) {
    inputs_.clear();
    reservation_ = {};
    task_->Finish(std::move(result));
  }

  Executor& executor_;
  const std::shared_ptr<const Plan> plan_;
  const std::unique_ptr<Task> task_;
  Reservation reservation_;  // What has no buffer yet.
  absl::InlinedVector<HeldBuffer, 1> inputs_;
  bool has_inputs_ = false;
  Clock::time_point admitted_;
  Result result_;
};

Executor::Executor(const Options& options, Metrics& metrics)
    : options_(options),
      metrics_(metrics),
      budget_(options.memory_budget),
      buffers_(options.memory_budget),
      scheduler_(
          {.threads = options.threads,
           .batch = options.batch,
           .max_queued = options.max_queued,
           .on_batch = [&metrics](int size) { metrics.CountBatch(size); }}) {
  ExportMetrics();
}

std::shared_ptr<const Plan> Executor::AddPlan(std::string key,
                                              const Graph& graph) {
  auto plan = std::make_shared<const Plan>(
      *MakePlan(graph, {options_.backend, options_.threads}));
  plans_.Insert(std::move(key), plan);
  return plan;
}

void Executor::Admit(std::shared_ptr<const Plan> plan,
                     std::unique_ptr<Task> task, Jobs& jobs) {
  auto execution =
      std::make_unique<Execution>(*this, std::move(plan), std::move(task));
  if (absl::Status status = execution->Admit(); !status.ok()) {
    return execution->Abandon(std::move(status));
  }
  jobs.push_back(std::move(execution));
}

void Executor::ExportMetrics() {
  metrics_.Export("tensord_workers", "Worker threads.",
                  [this] { return options_.threads; });
  metrics_.Export("tensord_queue_depth", "Requests waiting for a worker.",
                  [this] { return scheduler_.queued(); });
  metrics_.Export("tensord_memory_budget_bytes", "The memory budget.",
                  [this] { return budget_.capacity(); });
  metrics_.Export("tensord_reserved_bytes",
                  "Memory reserved for admitted requests and unsent replies.",
                  [this] { return budget_.reserved(); });
  metrics_.Export("tensord_pooled_bytes", "Spare buffers kept for reuse.",
                  [this] { return buffers_.spare_bytes(); });
  metrics_.Export("tensord_plan_cache_hits_total", "Plans found in the cache.",
                  [this] { return plans_.stats().hits; });
  metrics_.Export("tensord_plan_cache_misses_total",
                  "Plans not found in the cache.",
                  [this] { return plans_.stats().misses; });
  metrics_.Export("tensord_plan_cache_plans", "Plans in the cache.",
                  [this] { return plans_.stats().plans; });
  metrics_.Export("tensord_plan_cache_bytes",
                  "Estimated size of the cached plans.",
                  [this] { return plans_.stats().bytes; });
}

}  // namespace tensord
