// How every frontend refuses and reports.

#ifndef TENSORD_SERVER_FRONTENDS_COMMON_FAILURES_H_
#define TENSORD_SERVER_FRONTENDS_COMMON_FAILURES_H_

#include "absl/status/status.h"

namespace tensord {

// UNAVAILABLE, for the calls that a stopping server ends or refuses.
absl::Status Stopping();

// How long a refused client should wait. It varies, so that they spread out.
int RetryAfterMs();

// Logs at most one line a second, since clients decide how often it is called.
void LogFailure(const absl::Status& why);

}  // namespace tensord

#endif  // TENSORD_SERVER_FRONTENDS_COMMON_FAILURES_H_
