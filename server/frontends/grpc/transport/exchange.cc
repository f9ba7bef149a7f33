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
  const bool expired = absl::IsCancelled(outcome) && caller_->past_deadline();
  metrics.Finished(
      expired ? absl::StatusCode::kDeadlineExceeded : outcome.code(), age());
  if (!IsWorthReporting(outcome)) return;
  Report(
      caller_->path(), {model, id, caller_->peer()},
      [&](std::string_view name) { return caller_->header(name); }, age(),
      outcome, timeline);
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
