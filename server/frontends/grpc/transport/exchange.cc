#include "server/frontends/grpc/transport/exchange.h"

#include <utility>

#include "server/frontends/common/failures.h"

namespace tensord::rpc {

Exchange::~Exchange() {
  if (caller_ != nullptr) {
    Fail(absl::InternalError("the request went unanswered"));
  }
}

void Exchange::Count(RequestMetrics& metrics, const absl::Status& outcome,
                     std::string_view model, std::string_view id,
                     const Timeline& timeline) const {
  const absl::Status status =
      absl::IsCancelled(outcome) && caller_->past_deadline()
          ? absl::DeadlineExceededError("the caller's deadline passed")
          : outcome;
  metrics.Finished(status.code(), age());
  if (!IsWorthReporting(status)) return;
  Report(
      {.method = caller_->path(),
       .model = model,
       .id = id,
       .peer = caller_->peer(),
       .age = age()},
      [&](std::string_view name) { return caller_->header(name); }, status,
      timeline);
}

void Exchange::Reply(wire::Writer reply) {
  std::exchange(caller_, nullptr)->Respond(index_, std::move(reply));
}

void Exchange::Fail(absl::Status why) {
  std::exchange(caller_, nullptr)->Respond(index_, std::move(why));
}

void Exchange::Send(wire::Writer reply) {
  caller_->Respond(index_++, std::move(reply));
}

}  // namespace tensord::rpc
