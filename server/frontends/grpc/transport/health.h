// gRPC's health service. gRPC's own would read messages of any size, from
// anyone, outside the memory budget.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_HEALTH_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_HEALTH_H_

#include <list>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "server/frontends/grpc/transport/exchange.h"
#include "server/frontends/grpc/transport/method.h"

namespace tensord::rpc {

// Thread-safe. It starts as not serving.
class HealthService {
 public:
  // The server as a whole, "", and each of `services` have the same status.
  explicit HealthService(std::vector<std::string> services)
      : services_(std::move(services)) {}

  // Returns `methods`, with Check and Watch.
  Methods AddTo(Methods methods);

  void SetServing(bool serving);

  // Ends the Watch calls whose clients have left. Call it now and then.
  void Sweep();

  // Ends all Watch calls, present and future, as UNAVAILABLE.
  void Stop();

 private:
  struct Watcher {
    bool known_service;
    Exchange exchange;
  };

  bool Knows(const std::string& service) const;
  void Watch(const Message& message, Exchange exchange);

  const std::vector<std::string> services_;
  absl::Mutex mutex_;
  bool serving_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::list<Watcher> watchers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_HEALTH_H_
