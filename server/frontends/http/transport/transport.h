// Carries HTTP/1.1 between clients and Routes, in bounded memory.
//
// A few event loops serve all connections, so an idle or slow client holds no
// thread. A body is reserved in the budget before it is read, and tensors in it
// are used where they land. When others find no room, a client that hardly
// moves the body or the reply that it holds is dropped.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_TRANSPORT_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_TRANSPORT_H_

#include <sys/socket.h>

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/frontends/http/transport/options.h"
#include "server/frontends/http/transport/route.h"

namespace tensord::http {

// One thread drives it: Listen(), Sweep() again and again, Drain().
class Transport {
 public:
  struct Endpoint {
    const sockaddr* address;
    socklen_t size;
  };

  Transport(Routes routes, Options options, Memory memory);

  // Drops the connections, and waits until their Exchanges are answered.
  ~Transport();

  // Serves on the addresses of one host name, of which one is enough. Returns
  // the port.
  absl::StatusOr<int> Listen(absl::Span<const Endpoint> endpoints);

  // Applies the time limits, and cancels the requests of clients that have
  // gone.
  void Sweep();

  // Stops listening, and ends each connection with its next reply. One that
  // stays idle is closed after a second.
  void Drain();

  // Whether, after Drain(), no request is open or likely to come.
  bool IsDrained() const;

  // These are thread-safe. The last rises whenever memory may have been freed.
  int64_t connections() const;
  int64_t open_requests() const;
  int64_t activity() const;

 private:
  class Loop;
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_TRANSPORT_H_
