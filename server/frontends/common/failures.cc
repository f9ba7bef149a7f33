#include "server/frontends/common/failures.h"

#include <atomic>
#include <cstdint>

#include "absl/log/log.h"
#include "absl/random/random.h"

namespace tensord {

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

}  // namespace tensord
