// How every frontend refuses and reports.

#ifndef TENSORD_SERVER_FRONTENDS_COMMON_FAILURES_H_
#define TENSORD_SERVER_FRONTENDS_COMMON_FAILURES_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/telemetry/timeline.h"
#include "server/telemetry/tracing/tracing.h"

namespace tensord {

// UNAVAILABLE, for the calls that a stopping server ends or refuses.
absl::Status Stopping();

// How long a refused client should wait. It varies, so that they spread out.
int RetryAfterMs();

// Whose a request is. Any part may be empty.
struct Origin {
  std::string_view model;
  std::string_view id;
  std::string_view peer;  // HOST:PORT, [HOST]:PORT or unix:PATH.
};

// Logs at most one line a second, since clients decide how often it is called.
void LogFailure(const absl::Status& why, const Origin& origin);

// Whether Report() would do anything, so that what it takes is worth gathering.
inline bool IsWorthReporting(const absl::Status& outcome) {
  return IsTracing() || !outcome.ok();
}

// Traces a request that has just ended, and logs it if it failed. `header`
// finds one by its name in lower case, and supplies the trace's context, and
// an id if there is none.
void Report(TracedRequest request,
            absl::FunctionRef<std::string_view(std::string_view)> header,
            const absl::Status& outcome, const Timeline& timeline);

}  // namespace tensord

#endif  // TENSORD_SERVER_FRONTENDS_COMMON_FAILURES_H_
