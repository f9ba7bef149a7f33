// Carries gRPC calls between clients and Methods, in bounded memory.
//
// The gRPC library speaks HTTP/2, but it tells a message's size only when the
// message has arrived, and by then it has taken the memory. So we accept the
// connections ourselves, and look at their bytes before gRPC does:
//
//   Acceptor -> TLS -> Connections -> gRPC -> Dispatcher -> ServerCall
//                           |                               ^   |   |
//                           +-----------> Inbox ------------+   v   v
//                                                        ReadGate   Method
//
// Every message starts with its size. A stream's flow-control window lets only
// 64 KiB come before the server reads, so a call learns the size in time to
// read, to wait or to refuse. Each byte that has arrived is counted, under a
// turn at the ReadGate or else in the backlog, until its Method has seen it.
//
// For example, a client calls Run with 5 MiB, and the memory budget is 128 MiB.
//
//  1. A HEADERS frame opens stream 7. Connections makes an Inbox for it, and
//     adds a header that leads there.
//  2. DATA frames bring 64 KiB, and the client waits. The Inbox finds "5 MiB"
//     in the first five bytes, and charges the 64 KiB to the backlog.
//  3. gRPC announces the call. The Dispatcher checks its token, and makes a
//     ServerCall with that Inbox.
//  4. The call asks the ReadGate for 5 MiB of its 16. Three like it have
//     turns, so it waits. A long queue would have ended it as UNAVAILABLE.
//  5. Its turn comes and it reads, so gRPC opens the window. The Method gets
//     the message and an Exchange, and reserves its tensors in the budget
//     proper. When it returns, the turn ends.
//  6. A worker replies through the Exchange, and the call finishes.
//
// A compressed message that expands past 1 MiB takes a second turn for that.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TRANSPORT_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TRANSPORT_H_

#include <grpcpp/passive_listener.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/clock.h"
#include "base/memory_budget.h"
#include "server/frontends/common/tls.h"
#include "server/frontends/grpc/transport/acceptor.h"
#include "server/frontends/grpc/transport/connection.h"
#include "server/frontends/grpc/transport/dispatcher.h"
#include "server/frontends/grpc/transport/health.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/grpc/transport/read_gate.h"
#include "server/telemetry/metrics.h"

namespace tensord::rpc {

// One thread drives it: Listen(), Sweep() again and again, Drain().
class Transport {
 public:
  // How long clients get to hear that the server is stopping.
  static constexpr auto kGoAwayGrace = std::chrono::seconds(1);

  struct Options {
    Dispatcher::Options calls;
    int max_connections = 4096;
    Clock::duration max_connection_age = {};  // Zero for none.
    const TlsCredentials* tls = nullptr;      // Null for plain text.
    std::vector<std::string> services;        // For health checks.
  };

  // It adds the health service to `methods`. Messages on their way in are not
  // charged to `budget`, but to a second one of the same size.
  Transport(Methods methods, const Options& options, MemoryBudget& budget,
            Metrics& metrics);

  // Cancels the open calls, and waits until their Exchanges are answered.
  ~Transport();

  // Serves on the addresses of one host name. Returns the port.
  absl::StatusOr<int> Listen(absl::Span<const SocketAddress> addresses);

  void SetServing(bool serving) { health_.SetServing(serving); }

  // Applies the time limits, and any change in the budget. The next is due
  // within sweep_interval().
  void Sweep();
  Clock::duration sweep_interval() const;

  // Stops listening, sends each client a GOAWAY, and ends each stream once what
  // it has read is answered. Unary calls are still taken for kGoAwayGrace,
  // since a client that has not heard yet would lose them.
  void Drain();

  // Whether, after Drain(), no call is open or likely to come.
  bool IsDrained() const;

  // Rises whenever memory may have been taken or freed.
  int64_t activity() const { return dispatcher_.activity(); }

 private:
  void Accept(std::unique_ptr<Endpoint> socket);

  const TlsCredentials* const tls_;
  const MemoryBudget& budget_;
  grpc::ResourceQuota socket_quota_;
  ReadGate gate_;
  Connections connections_;
  HealthService health_;
  Dispatcher dispatcher_;
  std::unique_ptr<grpc::experimental::PassiveListener> listener_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::unique_ptr<Acceptor>> acceptors_;
  Clock::time_point grace_end_ = Clock::time_point::max();
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TRANSPORT_H_
