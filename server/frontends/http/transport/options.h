// The settings of an HTTP server.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_OPTIONS_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_OPTIONS_H_

#include <cstdint>
#include <functional>

#include "base/clock.h"
#include "server/frontends/common/tls.h"
#include "server/runtime/scheduler/job.h"
#include "server/serving/access/tokens.h"

namespace tensord::http {

// What they point to must outlive the server.
struct Options {
  int workers =
      1;  // Of the executor. The server's own threads are a share of them.
  int max_connections = 4096;
  int64_t max_body_bytes = 0;               // Before and after decompression.
  Clock::duration transfer_timeout = {};    // Zero for none.
  Clock::duration max_connection_age = {};  // Zero for none.
  const TlsCredentials* tls = nullptr;      // Null for plain text.
  const Tokens* tokens = nullptr;           // Null to let anyone call.

  // For a request whose client has gone.
  std::function<void(Cancellation&)> cancel = [](Cancellation& cancellation) {
    cancellation.requested = true;
  };
};

inline constexpr int64_t kMaxHeadBytes =
    16 << 10;  // The request line and the headers.
inline constexpr int64_t kMaxSmallBodyBytes =
    64 << 10;  // Of a route that runs no model.

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_OPTIONS_H_
