#include "server/frontends/grpc/transport/exchange.h"

#include <atomic>
#include <utility>

#include "absl/log/log.h"
#include "absl/random/random.h"

namespace tensord::rpc {

Exchange::~Exchange() {
  if (caller_ != nullptr) {
    Fail(absl::InternalError("the request went unanswered"));
  }
}

void Exchange::Count(RequestMetrics& metrics,
                     const absl::Status& outcome) const {
  const bool expired = absl::IsCancelled(outcome) && caller_->past_deadline();
  metrics.Finished(
      expired ? absl::StatusCode::kDeadlineExceeded : outcome.code(), age());
  if (!outcome.ok() && !absl::IsCancelled(outcome)) LogFailure(outcome);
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

absl::Status Stopping() {
  return absl::UnavailableError("the server is stopping");
}

int RetryAfterMs() {
  thread_local absl::InsecureBitGen random;
  return absl::Uniform(random, 25, 75);
}

void LogFailure(const absl::Status& why) {
  static std::atomic<int64_t> failures = 0;
  ++failures;
  LOG_EVERY_N_SEC(WARNING, 1)
      << "request failed (" << failures << " so far): "
      << why.ToString(absl::StatusToStringMode::kWithNoExtraData);
}

}  // namespace tensord::rpc
