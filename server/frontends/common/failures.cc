#include "server/frontends/common/failures.h"

#include <atomic>
#include <cstdint>

#include "absl/log/log.h"
#include "absl/random/random.h"
#include "server/telemetry/log.h"
#include "server/telemetry/tracing/tracing.h"

namespace tensord {

absl::Status Stopping() {
  return absl::UnavailableError("the server is stopping");
}

int RetryAfterMs() {
  thread_local absl::InsecureBitGen random;
  return absl::Uniform(random, 25, 75);
}

void Report(std::string_view method, Origin origin,
            absl::FunctionRef<std::string_view(std::string_view)> header,
            Clock::duration age, const absl::Status& outcome,
            const Timeline& timeline) {
  if (origin.id.empty()) origin.id = header("x-request-id");
  if (!outcome.ok() && !absl::IsCancelled(outcome)) LogFailure(outcome, origin);
  Trace({method, header("traceparent"), header("tracestate"), origin.model,
         origin.id, origin.peer, age},
        outcome, timeline);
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
