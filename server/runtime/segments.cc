#include "server/runtime/segments.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "server/graph/ir/builder.h"

namespace tensord {
namespace {

// For any segment but the first.
class SegmentRecipe final : public Recipe {
 public:
  SegmentRecipe(SegmentContext context, absl::Span<const int> wanted, Cut after,
                absl::Span<const Tensor> carried)
      : context_(std::move(context)),
        wanted_(wanted.begin(), wanted.end()),
        after_(std::move(after)),
        elements_(carried.size()) {
    for (size_t i = 0; i < carried.size(); ++i) {
      types_.push_back(carried[i].type());
      if (!after_[i].is_shape_input) continue;
      elements_[i].assign(reinterpret_cast<const char*>(carried[i].data()),
                          types_[i].bytes());
    }
  }

  std::string Key() const override {
    std::string key =
        absl::StrCat(context_.key_prefix, "+", absl::StrJoin(wanted_, ","), ";",
                     TypesText(types_), ";");
    for (size_t i = 0; i < after_.size(); ++i) {
      absl::StrAppend(&key, after_[i].id, after_[i].is_shape_input ? "=" : ",",
                      elements_[i]);
    }
    return key;
  }

  absl::StatusOr<Graph> Build(const Limits& limits) const override {
    GraphBuilder builder(limits);
    std::vector<std::optional<Value>> inputs(after_.size());
    for (size_t i = 0; i < after_.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(inputs[i], AddInput(i, builder));
    }
    ABSL_ASSIGN_OR_RETURN(
        Segment segment,
        context_.model->BuildSegment(after_, inputs, wanted_, builder));
    return std::move(segment).Finish(std::move(builder));
  }

  WeightStore* weights() const override { return context_.weights; }
  KernelCache* kernels() const override { return context_.kernels; }

 private:
  absl::StatusOr<Value> AddInput(size_t i, GraphBuilder& builder) const {
    if (!after_[i].is_shape_input) return builder.AddInput(types_[i]);
    const auto read = [this, i](std::byte* out) {
      std::ranges::copy(elements_[i], reinterpret_cast<char*>(out));
      return absl::OkStatus();
    };
    ABSL_ASSIGN_OR_RETURN(const Value input, builder.AddInput(types_[i], read));
    ABSL_RETURN_IF_ERROR(builder.Evaluate(input).status());
    return input;
  }

  const SegmentContext context_;
  const std::vector<int> wanted_;
  const Cut after_;
  std::vector<TensorType> types_;
  std::vector<std::string> elements_;  // Of the shape inputs.
};

// How far a request has come.
struct Progress {
  SegmentContext context;
  std::unique_ptr<StepTask> request;
  Cut cut;                      // The last that it has passed.
  std::vector<Tensor> carried;  // One for each entry of the cut.
  Result sums;                  // Times and stages.
  int segments = 0;             // Both count those that have been planned.
  int64_t work = 0;
};

// One segment of a request. The first reads the request's inputs, and the last
// writes its outputs.
class SegmentTask final : public Task {
 public:
  SegmentTask(SegmentContext context, std::unique_ptr<StepTask> request)
      : progress_{.context = std::move(context),
                  .request = std::move(request)} {}
  explicit SegmentTask(Progress progress) : progress_(std::move(progress)) {}

  Goal goal() const override {
    const Goal goal = request().goal();
    return goal == Goal::kStages && !is_last() ? Goal::kTimedStages : goal;
  }

  const Cancellation& cancellation() const override {
    return request().cancellation();
  }

  Urgency urgency() const override { return request().urgency(); }
  int64_t message_bytes() const override {
    return is_first() ? request().message_bytes() : request().header_bytes();
  }
  SharedReservation& message_reservation() override {
    return is_first() ? request().message_reservation() : header_;
  }

  void Planned(const Plan& plan) override {
    next_ = plan.cut();
    plan_bytes_ = plan.workspace_bytes() + plan.footprint();
    ++progress_.segments;
    for (const Plan::Stage& stage : plan.stages()) {
      progress_.work = SaturatingAdd(progress_.work, stage.cost.work);
    }
  }

  absl::StatusOr<int64_t> Accept(TensorTypes, TensorTypes outputs) override {
    int64_t extra_bytes = request().header_bytes();
    if (is_last()) {
      std::vector<TensorType> inputs;
      for (const StepTask::Input& input : request().inputs()) {
        inputs.push_back(input.type);
      }
      ABSL_ASSIGN_OR_RETURN(extra_bytes, request().Accept(inputs, outputs));
    }
    if (!is_first()) {
      ABSL_RETURN_IF_ERROR(CheckLimits(outputs, extra_bytes));
    }
    return extra_bytes;
  }

  std::byte* InputInPlace(int index) const override {
    return is_first() ? request().InputInPlace(index)
                      : progress_.carried[index].data();
  }
  std::byte* OutputInPlace(int index) const override {
    return is_last() ? request().OutputInPlace(index) : nullptr;
  }

  absl::Status ReadInputs(absl::Span<const Tensor> inputs) override {
    return is_first() ? request().ReadInputs(inputs) : absl::OkStatus();
  }

  void Finish(absl::StatusOr<Result> result) override {
    if (result.ok()) AddEarlierSegments(*result);
    if (!result.ok() || is_last()) {
      progress_.carried.clear();  // Before the client can ask again.
      return request().Finish(std::move(result));
    }
    Carry(absl::MakeSpan(result->outputs));
    result->outputs.clear();
    result->extra = {};
    progress_.sums = *std::move(result);
    StartNext(std::move(progress_));
  }

 private:
  StepTask& request() const { return *progress_.request; }
  bool is_first() const { return progress_.cut.empty(); }
  bool is_last() const { return next_.empty(); }

  // Those that no one segment can see.
  absl::Status CheckLimits(TensorTypes outputs, int64_t extra_bytes) const {
    Executor& executor = *progress_.context.executor;
    ABSL_RETURN_IF_ERROR(
        CheckLimit("segments", progress_.segments, kMaxSegments));
    ABSL_RETURN_IF_ERROR(
        CheckLimit("work", progress_.work, executor.limits().max_work));
    // Or a request that is in its own way would be told to try again for ever.
    int64_t bytes = plan_bytes_ + extra_bytes;
    for (const Tensor& tensor : progress_.carried) {
      bytes += tensor.type().bytes();
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (OutputInPlace(i) == nullptr) bytes += outputs[i].bytes();
    }
    if (bytes <= executor.budget().capacity()) return absl::OkStatus();
    return executor.budget().Reserve(bytes).status();
  }

  void AddEarlierSegments(Result& result) {
    Result& sums = progress_.sums;
    sums.timeline.Add(result.timeline);
    result.timeline = std::move(sums.timeline);
    if (request().goal() == Goal::kStages) {
      for (StageReport& stage : result.stages) stage.time = {};
    }
    std::ranges::move(result.stages, std::back_inserter(sums.stages));
    result.stages = std::move(sums.stages);
  }

  // Passes the next cut, and frees what does not.
  void Carry(absl::Span<Tensor> outputs) {
    const Cut& last = progress_.cut;
    std::vector<Tensor> carried;
    auto output = outputs.begin();
    for (const CarriedTensor& tensor : next_) {
      const auto held =
          std::ranges::lower_bound(last, tensor.id, {}, &CarriedTensor::id);
      const bool is_new = held == last.end() || held->id != tensor.id;
      carried.push_back(std::move(
          is_new ? *output++ : progress_.carried[held - last.begin()]));
    }
    progress_.carried = std::move(carried);
    progress_.cut = next_;
  }

  static void StartNext(Progress progress) {
    Executor& executor = *progress.context.executor;
    auto recipe = std::make_shared<const SegmentRecipe>(
        progress.context, progress.request->outputs(), progress.cut,
        progress.carried);
    auto task = std::make_unique<SegmentTask>(std::move(progress));
    Jobs jobs;
    if (auto plan = executor.plans().Find(recipe->Key())) {
      recipe = nullptr;  // It would keep a model loaded after the answer.
      executor.Admit(std::move(plan), std::move(task), jobs);
    } else {
      executor.plans().Await(std::move(recipe), std::move(task), jobs);
    }
    executor.Submit(std::move(jobs), /*pipelined=*/true);
  }

  Progress progress_;
  Cut next_;
  int64_t plan_bytes_ = 0;
  SharedReservation header_;
};

}  // namespace

std::unique_ptr<Task> FollowCuts(SegmentContext context,
                                 std::unique_ptr<StepTask> request) {
  return std::make_unique<SegmentTask>(std::move(context), std::move(request));
}

}  // namespace tensord
