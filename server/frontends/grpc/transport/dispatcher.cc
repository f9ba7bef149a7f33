#include "server/frontends/grpc/transport/dispatcher.h"

#include <iterator>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/frontends/common/failures.h"

namespace tensord::rpc {
namespace {

// Ends a call without reading it.
class Refusal final : public grpc::ServerGenericBidiReactor {
 public:
  Refusal(const absl::Status& why, grpc::CallbackServerContext& context) {
    Finish(ToGrpc(why, context));
  }

  void OnDone() override { delete this; }
};

// The last value is the one that the connection added.
std::string_view StreamHeader(const grpc::CallbackServerContext& context) {
  const auto [begin, end] = context.client_metadata().equal_range(
      {kStreamHeader.data(), kStreamHeader.size()});
  if (begin == end) return {};
  const grpc::string_ref value = std::prev(end)->second;
  return {value.data(), value.size()};
}

}  // namespace

Dispatcher::Dispatcher(Methods methods, const Options& options,
                       const Connections& connections, ReadGate& gate,
                       MemoryBudget& budget, Metrics& metrics)
    : methods_(std::move(methods)),
      options_(options),
      connections_(connections),
      shared_{.budget = budget,
              .gate = gate,
              .max_message_bytes = options.max_message_bytes,
              .cancel = options.cancel,
              .on_done = [this](ServerCall* call) { Retire(call); }} {
  metrics.Export("tensord_calls_accepted_total", "gRPC calls begun.",
                 [this] { return accepted_.load(); });
  metrics.Export("tensord_calls_finished_total", "gRPC calls ended.",
                 [this] { return finished_.load(); });
}

void Dispatcher::CancelStalled(Clock::time_point now) {
  if (options_.transfer_timeout == Clock::duration::zero()) return;
  for (const auto& call : Snapshot()) {
    call->CancelIfStalled(now - options_.transfer_timeout);
  }
}

void Dispatcher::Drain(Clock::time_point grace_end) {
  {
    const absl::MutexLock lock(mutex_);
    grace_end_ = grace_end;
  }
  for (const auto& call : Snapshot()) call->Drain();
}

int64_t Dispatcher::open_calls() const {
  const absl::MutexLock lock(mutex_);
  return std::ssize(calls_);
}

grpc::ServerGenericBidiReactor* Dispatcher::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  const auto found = methods_.find(context->method());
  if (found == methods_.end()) {
    // It gets no span, which the client's text would name.
    const absl::Status why = absl::UnimplementedError(
        absl::StrCat("method: there is no ", Quote(context->method())));
    LogFailure(why, {.id = Header(*context, "x-request-id"),
                     .peer = PlainPeer(context->peer())});
    return new Refusal(why, *context);
  }
  const Method& method = found->second;
  const absl::StatusOr<ServerCall*> call = Accept(*context, method);
  if (!call.ok()) {
    if (method.refusals) method.refusals->Finished(call.status().code(), {});
    ReportRefusal(*context, context->peer(), call.status(), {});
    return new Refusal(call.status(), *context);
  }
  (*call)->Start();
  return *call;
}

absl::StatusOr<ServerCall*> Dispatcher::Accept(
    grpc::GenericCallbackServerContext& context, const Method& method) {
  if (options_.tokens != nullptr && method.needs_token) {
    ABSL_RETURN_IF_ERROR(
        options_.tokens->Check(Header(context, "authorization")));
  }
  std::shared_ptr<Inbox> inbox = connections_.FindInbox(StreamHeader(context));
  if (inbox == nullptr) return Cancelled();
  const auto call =
      std::make_shared<ServerCall>(context, method, std::move(inbox), shared_);
  const absl::MutexLock lock(mutex_);
  if (grace_end_ &&
      (method.streams || (method.refusals && Clock::now() >= *grace_end_))) {
    return Stopping();
  }
  if (accepted_ - finished_ >= kMaxCalls && method.needs_token) {
    return absl::UnavailableError(absl::StrCat(
        "calls: ", kMaxCalls, " are open, which is the limit; try again"));
  }
  calls_.emplace(call.get(), call);
  accepted_ += method.counted;
  return call.get();
}

void Dispatcher::Retire(ServerCall* call) {
  std::shared_ptr<ServerCall> last;  // Destroyed outside the lock.
  const absl::MutexLock lock(mutex_);
  last = std::move(calls_.extract(call).mapped());
  finished_ += call->method().counted;
}

std::vector<std::shared_ptr<ServerCall>> Dispatcher::Snapshot() const {
  const absl::MutexLock lock(mutex_);
  std::vector<std::shared_ptr<ServerCall>> calls;
  calls.reserve(calls_.size());
  for (const auto& [address, call] : calls_) calls.push_back(call);
  return calls;
}

}  // namespace tensord::rpc
