// Sets up the transport as the flags say.

#ifndef TENSORD_SERVER_APP_LISTENER_H_
#define TENSORD_SERVER_APP_LISTENER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "server/app/options.h"
#include "server/frontends/grpc/transport/transport.h"

namespace tensord {

// One tensor of the largest size, and the most that may go with it.
int64_t MaxMessageBytes(const ServerOptions& options);

// Listens on every address, and logs each.
absl::Status Listen(const ServerOptions& options, rpc::Transport& transport);

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_LISTENER_H_
