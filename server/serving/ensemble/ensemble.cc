#include "server/serving/ensemble/ensemble.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status_macros.h"
#include "base/quote.h"
#include "base/status.h"
#include "base/std_mutex.h"
#include "server/runtime/pipeline/held_request.h"
#include "server/serving/ensemble/flow.h"
#include "server/serving/inference/infer_task.h"

namespace tensord {
namespace {

// One of the ensemble's tensors, during a request.
struct Slot {
  std::optional<Tensor> tensor;
  std::optional<Dims> strings;  // As in StepTask::Input.
  bool awaited = false;         // A member has yet to make it.
  int readers = 0;              // Still to come, the caller among them.
};

class MemberCall final : public InferCall {
 public:
  using Done =
      absl::AnyInvocable<void(absl::StatusOr<InferResponse>, const Timeline&)>;

  MemberCall(const Cancellation& cancellation, Done done)
      : cancellation_(cancellation), done_(std::move(done)) {}

  // `slot` must stay as it is until the call is finished.
  void Lend(const Flow::Link& link, const Slot& slot,
            const ServedSignature& signature, InferRequest& request) {
    const Tensor& tensor = slot.tensor.value();
    tensors_.push_back(&tensor);
    Dims& shape =
        shapes_.emplace_back(slot.strings.value_or(tensor.type().shape));
    // A batching ensemble has [batch, 1] where a hub folder takes a plain list.
    const auto port =
        std::ranges::find(signature.inputs, link.port, &Port::name);
    if (slot.strings && port != signature.inputs.end() && port->shape &&
        port->shape->size() == 1)
      shape = {Product(shape)};
    request.inputs.push_back(
        {link.port,
         slot.strings ? kBytesName : ProtocolName(tensor.type().dtype), shape});
  }

  const Cancellation& cancellation() const override { return cancellation_; }
  Clock::duration age() const override { return Clock::now() - start_; }
  absl::Status CheckElements(int, const TensorType&) override {
    return absl::OkStatus();
  }
  absl::StatusOr<int64_t> CheckStrings(int input, int64_t) override {
    return tensors_[input]->type().bytes();
  }
  absl::Status ReadElements(int input, const TensorType& type,
                            std::byte* out) const override {
    std::copy_n(tensors_[input]->data(), type.bytes(), out);
    return absl::OkStatus();
  }
  std::byte* ElementsInPlace(int input) override {
    return tensors_[input]->data();
  }
  void ReleaseMessage() override {}
  absl::Status CheckReplySize(int64_t) const override {
    return absl::OkStatus();
  }
  void Count(RequestMetrics& metrics, const absl::Status& outcome,
             const Timeline& timeline) override {
    timeline_ = timeline;
    metrics.Finished(outcome.code(), age());
  }
  void Finish(absl::StatusOr<InferResponse> response) override {
    done_(std::move(response), timeline_);
  }

 private:
  const Cancellation& cancellation_;
  const Clock::time_point start_ = Clock::now();
  Done done_;
  Timeline timeline_;
  std::vector<const Tensor*> tensors_;
  std::deque<Dims> shapes_;
};

// One request. Its task keeps the flow alive.
class EnsembleRun : public std::enable_shared_from_this<EnsembleRun> {
 public:
  EnsembleRun(const Flow& flow, const Repository& repository,
              std::unique_ptr<StepTask> task, Executor& executor)
      : flow_(flow),
        repository_(repository),
        request_(std::move(task), executor),
        slots_(flow.tensors) {}

  void Start() {
    const StepTask& task = request_.task();
    if (task.goal() == Goal::kStages) {
      return request_.Finish(
          absl::UnimplementedError("an ensemble has no plan of its own; time "
                                   "it, or explain its members"));
    }
    if (absl::Status status = request_.Read(); !status.ok())
      return request_.Finish(std::move(status));
    for (int i = 0; i < std::ssize(task.inputs()); ++i) {
      Slot& slot = slots_[task.inputs()[i].port];
      slot.tensor.emplace(request_.input(i).type(), request_.input(i).data());
      slot.strings = task.inputs()[i].strings;
    }
    ChooseMembers();
    Proceed();
  }

 private:
  // Only those that the wanted outputs depend on.
  void ChooseMembers() {
    for (const int port : request_.task().outputs())
      ++slots_[flow_.outputs[port]].readers;
    const StdLock lock(mutex_);
    for (const Flow::Member& member : std::views::reverse(flow_.members)) {
      bool needed = false;
      for (const Flow::Link& link : member.outputs)
        needed |= slots_[link.tensor].awaited = slots_[link.tensor].readers > 0;
      if (!needed) continue;
      for (const Flow::Link& link : member.inputs)
        ++slots_[link.tensor].readers;
      waiting_.push_back(&member);
    }
  }

  // Launches what is ready, and finishes the request after the last member. One
  // may end before Launch() returns, so only one call at a time does the work.
  void Proceed() {
    StdLock lock(mutex_);
    if (std::exchange(proceeding_, true)) return;
    while (failure_.ok()) {
      const auto ready =
          std::ranges::find_if(waiting_, [&](const Flow::Member* member) {
            return std::ranges::none_of(member->inputs,
                                        [&](const Flow::Link& link) {
                                          return slots_[link.tensor].awaited;
                                        });
          });
      if (ready == waiting_.end()) break;
      const Flow::Member& member = **ready;
      waiting_.erase(ready);
      ++running_;
      lock.unlock();
      Launch(member);
      lock.lock();
    }
    if (running_ > 0) {
      proceeding_ = false;
      return;
    }
    absl::StatusOr<Result> result = failure_.ok() ? TakeResult() : failure_;
    lock.unlock();
    slots_.clear();
    request_.Finish(std::move(result));
  }

  void Launch(const Flow::Member& member) {
    absl::StatusOr<ServedModelPtr> served =
        repository_.Find(member.model, member.version);
    if (!served.ok()) return Land(member, served.status(), {});
    const StepTask& task = request_.task();
    InferRequest request = {.goal = task.goal(),
                            .urgency = task.urgency(),
                            .text = task.text_options()};
    request.urgency.since = request.urgency.since.value_or(start_);
    if (has_run_) request.urgency.deadline = Clock::time_point::max();
    auto call = std::make_unique<MemberCall>(
        task.cancellation(),
        [self = shared_from_this(), &member](
            absl::StatusOr<InferResponse> response, const Timeline& timeline) {
          self->Land(member, std::move(response), timeline);
        });
    for (const Flow::Link& link : member.inputs) {
      if (slots_[link.tensor].tensor)
        call->Lend(link, slots_[link.tensor], (*served)->signature, request);
    }
    for (const Flow::Link& link : member.outputs) {
      if (slots_[link.tensor].awaited) request.outputs.push_back({link.port});
    }
    InferTask::Start(*std::move(served), std::move(request), std::move(call),
                     request_.executor(), /*pipelined=*/true);
  }

  void Land(const Flow::Member& member, absl::StatusOr<InferResponse> response,
            const Timeline& timeline) {
    {
      const StdLock lock(mutex_);
      --running_;
      has_run_ = true;
      result_.timeline.Add(timeline);
      failure_.Update(Keep(member, std::move(response)));
      for (const Flow::Link& link : member.inputs) {
        if (--slots_[link.tensor].readers == 0)
          slots_[link.tensor].tensor.reset();
      }
    }
    Proceed();
  }

  absl::Status Keep(const Flow::Member& member,
                    absl::StatusOr<InferResponse> response)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ABSL_RETURN_IF_ERROR(response.status()).SetPrepend()
        << "step " << Quote(member.model) << ": ";
    InferResponse::Output* output = response->outputs.data();
    for (const Flow::Link& link : member.outputs) {
      Slot& slot = slots_[link.tensor];
      if (!std::exchange(slot.awaited, false)) continue;
      slot.tensor.emplace(output->type, std::move(output->elements));
      ++output;
    }
    result_.tokens += response->tokens;
    std::ranges::move(response->stages, std::back_inserter(result_.stages));
    return absl::OkStatus();
  }

  absl::StatusOr<Result> TakeResult() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Result result = std::move(result_);
    std::vector<TensorType> types;
    for (const int index : request_.task().outputs()) {
      const Port& port = flow_.signature.outputs[index];
      types.push_back(
          result.outputs
              .emplace_back(
                  std::move(slots_[flow_.outputs[index]].tensor).value())
              .type());
      if (types.back().dtype != port.dtype) {
        return absl::FailedPreconditionError(
            About("output", port.name) +
            "its step gives another type since it was reloaded");
      }
    }
    ABSL_RETURN_IF_ERROR(request_.Accept(types));
    return result;
  }

  const Flow& flow_;
  const Repository& repository_;
  const Clock::time_point start_ = Clock::now();
  HeldRequest request_;

  // Changed only under the lock. A running member reads its own without it.
  std::vector<Slot> slots_;

  std::atomic<bool> has_run_ = false;  // Then it is no longer waiting to start.

  StdMutex mutex_;
  std::vector<const Flow::Member*> waiting_ ABSL_GUARDED_BY(mutex_);
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  bool proceeding_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  Result result_ ABSL_GUARDED_BY(mutex_);
};

class Ensemble final : public Step {
 public:
  Ensemble(Flow flow, const Repository& repository, Executor& executor)
      : flow_(std::move(flow)), repository_(repository), executor_(executor) {}

  const Signature& signature() const override { return flow_.signature; }

  void Start(std::unique_ptr<StepTask> task, Jobs& /*jobs*/) const override {
    std::make_shared<EnsembleRun>(flow_, repository_, std::move(task),
                                  executor_)
        ->Start();
  }

 private:
  const Flow flow_;
  const Repository& repository_;
  Executor& executor_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Step>> MakeEnsemble(
    const inference::ModelConfig& config, const Repository& repository,
    Executor& executor) {
  ABSL_ASSIGN_OR_RETURN(Flow flow, Flow::Read(config, repository));
  return std::make_shared<Ensemble>(std::move(flow), repository, executor);
}

}  // namespace tensord
