// Watches the HTTP/2 frames that pass between gRPC and its clients, for two
// things that gRPC's API lacks: the size of a message before it has arrived,
// and a GOAWAY that cancels nothing.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_CONNECTION_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/random/random.h"
#include "absl/synchronization/mutex.h"
#include "base/memory_budget.h"
#include "server/frontends/grpc/transport/endpoint_filter.h"
#include "server/frontends/grpc/transport/inbox.h"

namespace tensord::rpc {

// gRPC does not say which stream a call is on. So each request gets this header
// on its way in, after any of the same name that the client sent.
inline constexpr std::string_view kStreamHeader = "tensord-stream";

// Further calls on a connection wait in the client.
inline constexpr int kMaxStreamsPerConnection = 1024;

// Thread-safe.
class Connections {
 public:
  explicit Connections(MemoryBudget& backlog) : backlog_(backlog) {}

  // Waits until all have closed.
  ~Connections();

  // Returns what gRPC should use in place of `socket`.
  std::unique_ptr<Endpoint> Add(std::unique_ptr<Endpoint> socket);

  // By the value of a kStreamHeader. Null if the stream has ended.
  std::shared_ptr<Inbox> FindInbox(std::string_view header) const;

  // Asks every client, present or future, to take new calls elsewhere. Calls
  // that are open or on their way are not affected.
  void GoAway();

  bool empty() const;

 private:
  class Connection;

  MemoryBudget& backlog_;
  mutable absl::Mutex mutex_;
  // The keys are random, so that no client can name another's stream.
  absl::flat_hash_map<uint64_t, std::weak_ptr<Connection>> connections_
      ABSL_GUARDED_BY(mutex_);
  absl::BitGen random_ ABSL_GUARDED_BY(mutex_);
  bool going_away_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_CONNECTION_H_
