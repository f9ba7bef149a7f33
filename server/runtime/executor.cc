#include "server/runtime/executor.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/runtime/memory/shares.h"

namespace tensord {
namespace {

std::vector<StageReport> Report(const Plan& plan,
                                absl::Span<const Clock::duration> times) {
  std::vector<StageReport> reports;
  for (const Plan::Stage& stage : plan.stages()) {
    reports.push_back(
        {std::string(stage.operation), std::string(stage.implementation()),
         stage.contexts, stage.result, stage.cost,
         times.empty() ? Clock::duration() : times[reports.size()]});
  }
  return reports;
}

constexpr int64_t kLobbyShare = 4;

MemoryShares SharesOf(const Executor::Options& options) {
  return {options.memory_limit, options.memory_budget};
}

}  // namespace

// A task on its way through the scheduler.
class Executor::Execution final : public Job {
 public:
  Execution(Executor& executor, std::shared_ptr<const Plan> plan,
            std::unique_ptr<Task> task)
      : executor_(executor), plan_(std::move(plan)), task_(std::move(task)) {}

  absl::Status Admit(int64_t extra_bytes) {
    extra_bytes_ = extra_bytes;
    int64_t bytes = plan_->workspace_bytes() + extra_bytes;
    for (int i = 0; i < std::ssize(plan_->inputs()); ++i) {
      if (!task_->InputInPlace(i)) bytes += plan_->inputs()[i].bytes();
    }
    for (int i = 0; i < std::ssize(plan_->outputs()); ++i) {
      if (!task_->OutputInPlace(i)) bytes += plan_->outputs()[i].bytes();
    }
    // Apart, each might fit, and the caller be told to try again for ever.
    if (bytes + plan_->footprint() > executor_.budget_.capacity()) {
      return executor_.budget_.Reserve(bytes + plan_->footprint()).status();
    }
    ABSL_ASSIGN_OR_RETURN(plan_share_, plan_->Reserve(executor_.budget_));
    ABSL_ASSIGN_OR_RETURN(reservation_, executor_.budget_.Reserve(bytes));
    // It is best for the worker to copy the inputs, into its own cache. But a
    // message that waits would pin gRPC's buffers, which the budget cannot see,
    // and a very large one must be gone before the next starts to arrive.
    if (executor_.scheduler_.queued() > 0 ||
        task_->message_bytes() > executor_.budget_.capacity() / 16) {
      ABSL_RETURN_IF_ERROR(ReadInputs());
    }
    admitted_ = Clock::now();
    return absl::OkStatus();
  }

  int64_t cost() const override { return plan_->cost(); }
  const Cancellation& cancellation() const override {
    return task_->cancellation();
  }

  Urgency urgency() const override { return task_->urgency(); }
  LayerWeights weights() const override {
    return {plan_->model(), plan_->layer_bytes()};
  }

  bool Advance(ThreadPool& pool, Dispatch dispatch) override {
    StoppablePool stoppable(pool, cancellation().requested);
    absl::Status status = next_stage_ == 0 ? Start(dispatch) : absl::OkStatus();
    if (status.ok()) {
      status =
          plan_->RunLayer({input_data_, output_data_, workspace_.data.get(),
                           stoppable, WeightsToFetch(dispatch)},
                          next_stage_, absl::MakeSpan(times_));
    }
    if (!status.ok()) {
      Abandon(std::move(status));
      return true;
    }
    if (next_stage_ < plan_->stages().size()) return false;
    result_.timeline.Add(Timeline::kCompute, started_, Clock::now());
    if (dispatch.merged && dispatch.size > 1) {
      result_.executions = 1.0 / dispatch.size;
      ++executor_.merged_rows_;
      executor_.merged_batches_ += dispatch.position == 0;
    }
    if (task_->goal() == Goal::kTimedStages)
      result_.stages = Report(*plan_, times_);
    for (const Plan::Stage& stage : plan_->stages()) {
      executor_.metrics_.CountKernelRun(stage.implementation());
    }
    result_.extra = reservation_.Split(extra_bytes_);
    Finish(std::move(result_));
    return true;
  }

  void Abandon(absl::Status why) override {
    result_ = {};
    Finish(std::move(why));
  }

 private:
  // The members that find this layer in the cache each fetch a part of the
  // next, so that the first does not wait for main memory either.
  absl::Span<const char> WeightsToFetch(Dispatch dispatch) const {
    if (!dispatch.merged || dispatch.position == 0) return {};
    return Portion(plan_->UpcomingWeights(next_stage_), dispatch.position - 1,
                   dispatch.size - 1);
  }

  absl::StatusOr<HeldBuffer> Allocate(int64_t bytes) {
    return executor_.buffers_.Take(reservation_.Split(bytes));
  }

  absl::Status AddTensor(const TensorType& type, std::byte* in_place,
                         absl::InlinedVector<Tensor, 1>& tensors) {
    if (in_place != nullptr) {
      tensors.emplace_back(type, in_place);
    } else {
      ABSL_ASSIGN_OR_RETURN(HeldBuffer elements, Allocate(type.bytes()));
      tensors.emplace_back(type, std::move(elements));
    }
    return absl::OkStatus();
  }

  absl::Status ReadInputs() {
    const Clock::time_point start = Clock::now();
    has_inputs_ = true;
    for (int i = 0; i < std::ssize(plan_->inputs()); ++i) {
      ABSL_RETURN_IF_ERROR(
          AddTensor(plan_->inputs()[i], task_->InputInPlace(i), inputs_));
    }
    ABSL_RETURN_IF_ERROR(task_->ReadInputs(inputs_));
    if (!std::ranges::all_of(inputs_, &Tensor::is_borrowed))
      result_.timeline.Add(Timeline::kDecode, start, Clock::now());
    return absl::OkStatus();
  }

  absl::Status Start(Dispatch dispatch) {
    result_.timeline.Add(Timeline::kQueue, admitted_, Clock::now());
    result_.dispatch = dispatch;
    if (!has_inputs_) {
      ABSL_RETURN_IF_ERROR(ReadInputs());
    }
    for (const Tensor& input : inputs_) input_data_.push_back(input.data());
    for (int i = 0; i < std::ssize(plan_->outputs()); ++i) {
      ABSL_RETURN_IF_ERROR(AddTensor(plan_->outputs()[i],
                                     task_->OutputInPlace(i), result_.outputs));
      output_data_.push_back(result_.outputs.back().data());
    }
    if (plan_->workspace_bytes() > 0) {
      ABSL_ASSIGN_OR_RETURN(workspace_, Allocate(plan_->workspace_bytes()));
    }
    if (task_->goal() == Goal::kTimedStages)
      times_.resize(plan_->stages().size());
    started_ = Clock::now();
    return absl::OkStatus();
  }

  // The client may ask again as soon as it is answered, so memory goes first.
  void Finish(absl::StatusOr<Result>&& result) {
    inputs_.clear();
    {
      const HeldBuffer freed = std::move(workspace_);
    }
    reservation_ = {};
    plan_share_ = nullptr;
    task_->Finish(std::move(result));
  }

  Executor& executor_;
  const std::shared_ptr<const Plan> plan_;
  const std::unique_ptr<Task> task_;
  Reservation reservation_;  // What has no buffer yet.
  SharedReservation::Share plan_share_;
  int64_t extra_bytes_ = 0;
  absl::InlinedVector<Tensor, 1> inputs_;
  bool has_inputs_ = false;
  Clock::time_point admitted_;
  Result result_;

  // From its start on a worker.
  Clock::time_point started_;
  absl::InlinedVector<const std::byte*, 4> input_data_;
  absl::InlinedVector<std::byte*, 4> output_data_;
  HeldBuffer workspace_;
  size_t next_stage_ = 0;
  std::vector<Clock::duration> times_;
};

Executor::Executor(const Options& options, Metrics& metrics)
    : options_(options),
      metrics_(metrics),
      budget_(options.memory_budget),
      lobby_(options.memory_budget / kLobbyShare),
      buffers_(options.memory_budget),
      model_memory_(SharesOf(options).ForModels(),
                    std::bind_front(&Executor::MakeRoomForModels, this)),
      plans_({.plan = {.backend = options.backend,
                       .threads = options.threads,
                       .budget = &budget_},
              .limits = options.limits,
              .max_waiting = options.max_queued},
             scheduler_, std::bind_front(&Executor::Admit, this)),
      scheduler_(
          {.threads = options.threads,
           .batch = options.batch,
           .max_queued = options.max_queued,
           .on_batch = [&metrics](int size) { metrics.CountBatch(size); }}) {
  ExportMetrics();
}

void Executor::Admit(std::shared_ptr<const Plan> plan,
                     std::unique_ptr<Task> task, Jobs& jobs) {
  task->Planned(*plan);
  const absl::StatusOr<int64_t> extra_bytes =
      task->Accept(plan->inputs(), plan->outputs());
  if (!extra_bytes.ok()) return task->Finish(extra_bytes.status());
  if (task->goal() == Goal::kStages) {
    return task->Finish(Result{.stages = Report(*plan, {})});
  }
  auto execution =
      std::make_unique<Execution>(*this, std::move(plan), std::move(task));
  if (absl::Status status = execution->Admit(*extra_bytes); !status.ok()) {
    return execution->Abandon(std::move(status));
  }
  jobs.push_back(std::move(execution));
}

absl::StatusOr<HeldBuffer> Executor::Allocate(int64_t bytes) {
  ABSL_ASSIGN_OR_RETURN(Reservation reservation, budget_.Reserve(bytes));
  return buffers_.Take(std::move(reservation));
}

void Executor::MakeRoomForModels(int64_t bytes) {
  const int64_t budget = SharesOf(options_).BudgetBeside(bytes);
  budget_.set_capacity(budget);
  lobby_.set_capacity(budget / kLobbyShare);
  buffers_.SetLimit(budget);
}

void Executor::ExportMetrics() {
  metrics_.Export(
      "tensord_merged_rows_total",
      "Requests, texts and images that shared a pass over the weights.",
      [this] { return merged_rows_.load(); });
  metrics_.Export("tensord_merged_batches_total",
                  "The passes that they shared.",
                  [this] { return merged_batches_.load(); });
  metrics_.Export("tensord_workers", "Worker threads.",
                  [this] { return options_.threads; });
  metrics_.Export("tensord_queue_depth", "Requests waiting for a worker.",
                  [this] { return scheduler_.queued(); });
  metrics_.Export("tensord_plans_awaited", "Requests waiting for their plan.",
                  [this] { return plans_.waiting(); });
  metrics_.Export("tensord_memory_budget_bytes", "The memory budget.",
                  [this] { return budget_.capacity(); });
  metrics_.Export("tensord_reserved_bytes",
                  "Memory reserved for admitted requests and unsent replies.",
                  [this] { return budget_.reserved(); });
  metrics_.Export("tensord_pooled_bytes", "Spare buffers kept for reuse.",
                  [this] { return buffers_.spare_bytes(); });
  metrics_.Export("tensord_model_bytes", "Memory that models take.",
                  [this] { return model_memory_.total(); });
  metrics_.Export("tensord_model_limit_bytes", "The most that they may take.",
                  [this] { return model_memory_.capacity(); });
  metrics_.Export("tensord_plan_cache_hits_total", "Plans found in the cache.",
                  [this] { return plans_.stats().hits; });
  metrics_.Export("tensord_plan_cache_misses_total",
                  "Plans not found in the cache, and so made.",
                  [this] { return plans_.stats().misses; });
  metrics_.Export("tensord_plan_cache_plans", "Plans in the cache.",
                  [this] { return plans_.stats().plans; });
  metrics_.Export("tensord_plan_cache_bytes",
                  "Estimated size of the cached plans.",
                  [this] { return plans_.stats().bytes; });
}

}  // namespace tensord
