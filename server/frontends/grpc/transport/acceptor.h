// Accepts connections on gRPC's own threads and sockets, but hands them to us.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_ACCEPTOR_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_ACCEPTOR_H_

#include <grpcpp/resource_quota.h>

#include <chrono>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "absl/types/span.h"
#include "server/frontends/grpc/transport/endpoint_filter.h"

namespace tensord::rpc {

using SocketAddress = EventEngine::ResolvedAddress;

// How long a connection may be silent before the server looks for its client.
inline constexpr std::chrono::milliseconds kKeepalive = std::chrono::minutes(1);

class Acceptor {
 public:
  using OnAccept = std::function<void(std::unique_ptr<Endpoint>)>;

  // `addresses` are those of one host name, and it is enough that one can be
  // bound. If their port is 0, they share a free one. The sockets' read buffers
  // count against `quota`.
  static absl::StatusOr<std::unique_ptr<Acceptor>> Start(
      absl::Span<const SocketAddress> addresses,
      const grpc::ResourceQuota& quota, OnAccept on_accept);

  // Stops, and waits for any `on_accept` to return. At the limit on file
  // descriptors that takes up to a second, since gRPC waits to try again.
  ~Acceptor();

  // Stops listening, without waiting. A last `on_accept` may yet come.
  void Stop();

  int port() const { return port_; }

 private:
  Acceptor() = default;

  std::unique_ptr<EventEngine::Listener> listener_;
  absl::Notification closed_;
  bool stopped_ = false;
  int port_ = 0;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_ACCEPTOR_H_
