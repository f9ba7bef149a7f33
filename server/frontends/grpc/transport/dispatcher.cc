#include "server/frontends/grpc/transport/dispatcher.h"

#include <malloc.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/quote.h"

namespace tensord::rpc {
namespace {

// Ends a call without reading it.
class Refusal final : public grpc::ServerGenericBidiReactor {
 public:
  Refusal(const absl::Status& why, grpc::CallbackServerContext& context) {
    LogFailure(why);
    Finish(ToGrpc(why, context));
  }

  void OnDone() override { delete this; }
};

}  // namespace

Dispatcher::Dispatcher(Methods methods, const Options& options,
                       Scheduler& scheduler, MemoryBudget& budget,
                       Metrics& metrics)
    : methods_(std::move(methods)),
      options_(options),
      host_{.scheduler = scheduler,
            .budget = budget,
            .max_message_bytes = options.max_message_bytes,
            .on_done = [this](Call* call) { Retire(call); },
            .gate = ReadGate(budget.capacity() / 8)} {
  metrics.Export("tensord_calls_accepted_total", "gRPC calls begun.",
                 [this] { return accepted_.load(); });
  metrics.Export("tensord_calls_finished_total", "gRPC calls ended.",
                 [this] { return finished_.load(); });
  metrics.Export("tensord_reads_waiting",
                 "Large messages waiting for their turn to be read.",
                 [this] { return reads_waiting(); });
}

void Dispatcher::Sweep() {
  const Clock::time_point now = Clock::now();
  if (reads_waiting() > 0) {
    // The counts wrap at 4 GiB, which misleads one sweep at most.
    const struct mallinfo heap = mallinfo();
    host_.gate.Sweep(now, int64_t{heap.uordblks} + heap.hblkhd);
  }
  if (options_.transfer_timeout == Clock::duration::zero()) return;
  for (const auto& call : Snapshot()) {
    call->CancelIfStalled(now - options_.transfer_timeout);
  }
}

void Dispatcher::Drain() {
  {
    const std::lock_guard lock(mutex_);
    draining_ = true;
  }
  for (const auto& call : Snapshot()) call->Drain();
}

int64_t Dispatcher::open_calls() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(calls_);
}

grpc::ServerGenericBidiReactor* Dispatcher::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  const auto found = methods_.find(context->method());
  if (found == methods_.end()) {
    return new Refusal(absl::UnimplementedError(absl::StrCat(
                           "method: there is no ", Quote(context->method()))),
                       *context);
  }
  const Method& method = found->second;
  const absl::StatusOr<Call*> call = Accept(*context, method);
  if (!call.ok()) {
    if (method.refusals) method.refusals->Finished(call.status().code(), {});
    return new Refusal(call.status(), *context);
  }
  (*call)->Start();
  return *call;
}

absl::StatusOr<Call*> Dispatcher::Accept(grpc::CallbackServerContext& context,
                                         const Method& method) {
  if (options_.tokens != nullptr && method.needs_token) {
    ABSL_RETURN_IF_ERROR(
        options_.tokens->Check(Header(context, "authorization")));
  }
  const auto call = std::make_shared<Call>(context, method, host_);
  const std::lock_guard lock(mutex_);
  if (draining_ && (method.streams || method.refusals)) {
    return absl::UnavailableError("the server is stopping");
  }
  if (calls_.size() >= kMaxCalls && method.needs_token) {
    return absl::UnavailableError(absl::StrCat(
        "calls: ", kMaxCalls, " are open, which is the limit; try again"));
  }
  calls_.emplace(call.get(), call);
  ++accepted_;
  return call.get();
}

void Dispatcher::Retire(Call* call) {
  std::shared_ptr<Call> last;  // Destroyed outside the lock.
  const std::lock_guard lock(mutex_);
  last = std::move(calls_.extract(call).mapped());
  ++finished_;
}

std::vector<std::shared_ptr<Call>> Dispatcher::Snapshot() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Call>> calls;
  calls.reserve(calls_.size());
  for (const auto& [address, call] : calls_) calls.push_back(call);
  return calls;
}

}  // namespace tensord::rpc
