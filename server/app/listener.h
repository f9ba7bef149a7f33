// Starts gRPC with the settings that tensord wants.

#ifndef TENSORD_SERVER_APP_LISTENER_H_
#define TENSORD_SERVER_APP_LISTENER_H_

#include <grpcpp/server.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/app/options.h"
#include "server/frontends/grpc/transport/dispatcher.h"

namespace tensord {

// One tensor of the largest size, and the most that may go with it.
int64_t MaxMessageBytes(const ServerOptions& options);

// Listens on every address, and logs each. It has the standard health service.
absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(
    const ServerOptions& options, rpc::Dispatcher& dispatcher);

// Removes the Unix sockets that Listen() made.
void RemoveSocketFiles(const ServerOptions& options);

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_LISTENER_H_
