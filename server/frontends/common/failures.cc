#include "server/frontends/common/failures.h"

#include <atomic>
#include <cstdint>

#include "absl/log/log.h"
#include "absl/random/random.h"
#include "server/telemetry/log.h"

namespace tensord {

absl::Status Stopping() {
  return absl::UnavailableError("the server is stopping");
}

int RetryAfterMs() {
  thread_local absl::InsecureBitGen random;
  return absl::Uniform(random, 25, 75);
}

void Report(TracedRequest request,
            absl::FunctionRef<std::string_view(std::string_view)> header,
            const absl::Status& outcome, const Timeline& timeline) {
  if (request.id.empty()) request.id = header("x-request-id");
  if (!outcome.ok() && !absl::IsCancelled(outcome))
    LogFailure(outcome, {request.model, request.id, request.peer});
  request.traceparent = header("traceparent");
  request.tracestate = header("tracestate");
  Trace(request, outcome, timeline);
}

void LogFailure(const absl::Status& why, const Origin& origin) {
  const LogFields fields({{"model", origin.model},
                          {"request_id", origin.id},
                          {"peer", origin.peer}});
  static std::atomic<int64_t> failures = 0;
  ++failures;
  LOG_EVERY_N_SEC(WARNING, 1)
      << "request failed (" << failures << " so far): "
      << why.ToString(absl::StatusToStringMode::kWithNoExtraData);
}

}  // namespace tensord
