#include "server/runtime/pipeline/fan_out.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "base/std_mutex.h"
#include "server/runtime/pipeline/stack.h"

namespace tensord {
namespace {

// For each worker, two of the batches that the queue merges.
constexpr int64_t kTokensPerWorker = 256;

// Calls a function on a worker, or tells it why not.
class Chore final : public Job {
 public:
  using Function = absl::AnyInvocable<void(absl::StatusOr<ThreadPool*>)>;

  // At a cost of 0 it is an errand.
  Chore(const Cancellation& cancellation, Urgency urgency, int64_t cost,
        Function function)
      : cancellation_(cancellation),
        urgency_(urgency),
        cost_(cost),
        function_(std::move(function)) {}

  int64_t cost() const override { return cost_; }
  bool is_errand() const override { return cost_ == 0; }
  const Cancellation& cancellation() const override { return cancellation_; }
  Urgency urgency() const override { return urgency_; }

  bool Advance(ThreadPool& pool, Dispatch /*dispatch*/) override {
    StoppablePool stoppable(pool, cancellation_.requested);
    function_(&stoppable);
    return true;
  }
  void Abandon(absl::Status why) override { function_(std::move(why)); }

 private:
  const Cancellation& cancellation_;
  const Urgency urgency_;
  const int64_t cost_;
  Function function_;
};

// One item's run of the network.
class FeedTask final : public StepTask {
 public:
  using Done = absl::AnyInvocable<void(absl::StatusOr<Result>)>;

  FeedTask(const StepTask& request, Urgency urgency, Feed feed, Done done)
      : request_(request),
        urgency_(urgency),
        feed_(std::move(feed)),
        done_(std::move(done)) {}

  absl::Span<const Input> inputs() const override { return feed_.inputs; }
  absl::Span<const int> outputs() const override { return feed_.outputs; }
  absl::Status PeekInput(int index, std::byte* out) const override {
    const Tensor& input = feed_.tensors[index];
    std::copy_n(input.data(), input.type().bytes(), out);
    return absl::OkStatus();
  }

  Goal goal() const override { return request_.goal(); }
  const Cancellation& cancellation() const override {
    return request_.cancellation();
  }
  Urgency urgency() const override { return urgency_; }
  int64_t message_bytes() const override { return 0; }
  SharedReservation& message_reservation() override { return message_; }

  absl::StatusOr<int64_t> Accept(TensorTypes, TensorTypes) override {
    return 0;
  }
  std::byte* InputInPlace(int index) const override {
    return feed_.tensors[index].data();
  }
  absl::Status ReadInputs(absl::Span<const Tensor>) override {
    return absl::OkStatus();
  }

  void Finish(absl::StatusOr<Result> result) override {
    if (result.ok()) {
      result->images = feed_.images;
      result->tokens = feed_.tokens;
    }
    feed_.tensors.clear();
    done_(std::move(result));
  }

 private:
  const StepTask& request_;
  const Urgency urgency_;
  Feed feed_;
  Done done_;
  SharedReservation message_;
};

class Fan : public std::enable_shared_from_this<Fan> {
 public:
  Fan(std::unique_ptr<StepTask> task, std::unique_ptr<Feeder> feeder,
      std::shared_ptr<const Step> network, Executor& executor)
      : request_(std::move(task), executor),
        feeder_(std::move(feeder)),
        network_(std::move(network)) {}

  void Start() {
    if (absl::Status status = request_.Read(); !status.ok())
      return Finish(std::move(status));
    if (feeder_->begins_quickly(task())) return Begin();
    Jobs jobs;
    jobs.push_back(std::make_unique<Chore>(
        task().cancellation(), task().urgency(), /*cost=*/0,
        [self = shared_from_this()](const absl::StatusOr<ThreadPool*>& pool) {
          pool.ok() ? self->Begin() : self->Finish(pool.status());
        }));
    Submit(std::move(jobs));
  }

 private:
  struct Item {
    int64_t index;
    Urgency urgency;
    int64_t tokens = 0;
    Timeline timeline = {};
  };

  const StepTask& task() const { return request_.task(); }
  void Submit(Jobs jobs) {
    request_.executor().Submit(std::move(jobs), /*pipelined=*/true);
  }

  void Begin() {
    const absl::StatusOr<int64_t> items = feeder_->Begin(request_);
    if (!items.ok()) return Finish(items.status());
    {
      const StdLock lock(mutex_);
      items_ = task().goal() == Goal::kOutputs ? *items : 1;
      stack_.emplace(request_, items_);
    }
    Pump();
  }

  // Launches items while there is room, and finishes the request after the
  // last. An item may end before Launch() returns, so only one call at a time
  // does the work, and the others leave theirs to it.
  void Pump() {
    StdLock lock(mutex_);
    if (pumping_) return;
    pumping_ = true;
    Jobs jobs;
    while (true) {
      const std::optional<int64_t> index = TakeItem();
      if (!index && jobs.empty()) break;
      lock.unlock();
      index ? Launch(*index, jobs) : Submit(std::exchange(jobs, {}));
      lock.lock();
    }
    if (under_way_ > 0) {
      pumping_ = false;
      return;
    }
    absl::StatusOr<Result> result = std::move(*stack_).Finish();
    if (!failure_.ok()) result = failure_;
    lock.unlock();
    Finish(std::move(result));
  }

  std::optional<int64_t> TakeItem() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int workers = request_.executor().threads();
    const bool has_room = under_way_ <= workers ||
                          (tokens_ > 0 && tokens_ < kTokensPerWorker * workers);
    if (!failure_.ok() || crowded_ || !has_room ||
        (next_ == items_ && put_back_.empty())) {
      return std::nullopt;
    }
    ++under_way_;
    if (put_back_.empty()) return next_++;
    const int64_t index = put_back_.back();
    put_back_.pop_back();
    return index;
  }

  void Launch(int64_t index, Jobs& jobs) {
    Item item = {index, task().urgency()};
    item.urgency.since = Clock::now();
    if (has_run_) item.urgency.deadline = Clock::time_point::max();
    const int64_t cost = feeder_->cost(index);
    if (cost == 0) return Run(item, SerialPool(), jobs);
    jobs.push_back(std::make_unique<Chore>(
        task().cancellation(), item.urgency, cost,
        [self = shared_from_this(),
         item](const absl::StatusOr<ThreadPool*>& pool) {
          if (!pool.ok()) return self->Land(item, pool.status());
          Jobs next;
          self->Run(item, **pool, next);
          self->Submit(std::move(next));
        }));
  }

  void Run(Item item, ThreadPool& pool, Jobs& jobs) {
    const Clock::time_point start = Clock::now();
    absl::StatusOr<Feed> feed = feeder_->Prepare(item.index, pool);
    if (task().cancellation().requested) feed = Cancelled();
    if (!feed.ok()) return Land(item, feed.status());
    item.tokens = feed->tokens;
    item.timeline.Add(Timeline::kQueue, item.urgency.since.value(), start);
    item.timeline.Add(Timeline::kDecode, start, Clock::now());
    {
      const StdLock lock(mutex_);
      tokens_ += item.tokens;
    }
    network_->Start(
        std::make_unique<FeedTask>(
            task(), item.urgency, *std::move(feed),
            [self = shared_from_this(), item](absl::StatusOr<Result> result) {
              self->Land(item, std::move(result));
            }),
        jobs);
  }

  void Land(const Item& item, absl::StatusOr<Result> result) {
    {
      const StdLock lock(mutex_);
      --under_way_;
      if (result.ok()) has_run_ = true;
      tokens_ -= item.tokens;
      // The memory that it lacks may be what its siblings hold.
      crowded_ = absl::IsUnavailable(result.status()) && under_way_ > 0;
      if (crowded_) {
        put_back_.push_back(item.index);
      } else if (!result.ok()) {
        failure_.Update(result.status());
      } else if (failure_.ok()) {
        result->timeline.Add(item.timeline);
        failure_ = stack_->Add(item.index, *std::move(result));
      }
      result = Cancelled();  // Frees its outputs before the request can end.
    }
    Pump();
  }

  void Finish(absl::StatusOr<Result> result) {
    feeder_ = nullptr;
    request_.Finish(std::move(result));
  }

  HeldRequest request_;
  std::unique_ptr<Feeder> feeder_;
  const std::shared_ptr<const Step> network_;

  std::atomic<bool> has_run_ = false;  // Then it is no longer waiting to start.

  StdMutex mutex_;
  int64_t items_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<int64_t> put_back_ ABSL_GUARDED_BY(mutex_);
  int64_t under_way_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t tokens_ ABSL_GUARDED_BY(mutex_) = 0;  // Of those items.
  bool crowded_ ABSL_GUARDED_BY(mutex_) = false;
  bool pumping_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::optional<Stack> stack_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::string AboutElement(std::string_view input, int64_t index) {
  return absl::StrCat("input ", Quote(input), ": element ", index, ": ");
}

absl::StatusOr<Tensor> AllocateTensor(Executor& executor, TensorType type) {
  ABSL_RETURN_IF_ERROR(CheckLimit("bytes of " + ToString(type), type.bytes(),
                                  executor.limits().max_tensor_bytes));
  ABSL_ASSIGN_OR_RETURN(HeldBuffer elements, executor.Allocate(type.bytes()));
  return Tensor(std::move(type), std::move(elements));
}

void FanOut(std::unique_ptr<StepTask> task, std::unique_ptr<Feeder> feeder,
            std::shared_ptr<const Step> network, Executor& executor) {
  std::make_shared<Fan>(std::move(task), std::move(feeder), std::move(network),
                        executor)
      ->Start();
}

}  // namespace tensord
