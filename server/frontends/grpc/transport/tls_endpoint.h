// TLS over a socket. gRPC's own would hide the frames from Connections.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TLS_ENDPOINT_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TLS_ENDPOINT_H_

#include <openssl/types.h>

#include <chrono>
#include <memory>

#include "server/frontends/grpc/transport/endpoint_filter.h"

namespace tensord::rpc {

inline constexpr auto kHandshakeTimeout = std::chrono::seconds(10);

// Returns the server's side at once. Reading carries out the handshake, and a
// write waits for its end. Both fail if that takes kHandshakeTimeout.
std::unique_ptr<Endpoint> WithTls(std::unique_ptr<Endpoint> socket,
                                  SSL_CTX& context);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TLS_ENDPOINT_H_
