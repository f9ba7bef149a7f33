// Serves the requests of one client, one after another.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_CONNECTION_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_CONNECTION_H_

#include <atomic>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/frontends/http/transport/options.h"
#include "server/frontends/http/transport/route.h"
#include "server/frontends/http/transport/socket.h"

namespace tensord::http {

// What the connections of a server share. Thread-safe.
struct Site {
  Site(Routes table, Options settings, Memory bodies);

  const Routes routes;
  const Options options;
  const Memory memory;

  // Counts, a second time, the bodies that are still arriving. It is half of
  // the budget, so slow clients cannot take it all.
  MemoryBudget intake;

  // For handlers that would hold up an event loop; and apart, since a few bytes
  // may cost them a second, for those of compressed bodies.
  asio::thread_pool pool;
  asio::thread_pool inflaters;

  std::atomic<Clock::time_point> last_shortage;  // When a body found no room.
  std::atomic<Clock::time_point> drain_start = Clock::time_point::max();
  std::atomic<int64_t> connections = 0;
  std::atomic<int64_t> open_requests = 0;
  std::atomic<int64_t> activity = 0;
};

// How long a stopping server waits for a request that may be on its way.
inline constexpr auto kDrainGrace = std::chrono::seconds(1);

// Only its own event loop may use it.
class Connection {
 public:
  Connection(asio::ip::tcp::socket socket, Site& site);

  asio::awaitable<void> Serve();

  // Applies the time limits, and notices a client that has gone.
  void Sweep(Clock::time_point now);

  // Ends Serve(), once any handler has answered.
  void Close();

  // Since when it has waited for its client with nothing to show; or else the
  // end of time.
  Clock::time_point idle_since() const;

 private:
  using Parser =
      boost::beast::http::request_parser<boost::beast::http::buffer_body>;

  enum class Phase { kIdle, kHead, kBody, kHandling, kReplying, kLingering };

  void Enter(Phase phase);
  void Hold(int64_t bytes);
  bool IsOverdue(Clock::time_point now) const;
  bool IsHoarding(Clock::time_point now);

  // Both return whether the connection goes on.
  asio::awaitable<bool> ServeOne();
  asio::awaitable<bool> Send(Response response, bool with_body,
                             bool keep_alive);

  asio::awaitable<bool> Fill();
  asio::awaitable<absl::Status> ReadHead(Parser& parser);
  asio::awaitable<Response> Answer(Parser& parser);
  asio::awaitable<absl::Status> ReadBody(Parser& parser, const Route& route,
                                         Request& request);
  asio::awaitable<absl::Status> ReadSized(int64_t size, uint64_t aligned_at,
                                          Body& body);
  asio::awaitable<absl::Status> ReadChunks(Parser& parser, int64_t limit,
                                           uint64_t aligned_at, Body& body);
  asio::awaitable<absl::StatusOr<Body>> MakeRoom(int64_t size,
                                                 uint64_t aligned_at);
  asio::awaitable<Response> Handle(const Route& route, Request request);

  Site& site_;
  Socket socket_;
  asio::steady_timer timer_;
  const Clock::time_point opened_ = Clock::now();

  std::string input_;         // Read, and not yet parsed.
  bool unread_body_ = false;  // So the next request cannot be found.
  Reservation intake_;
  Cancellation cancellation_;

  Phase phase_ = Phase::kHead;
  Clock::time_point entered_ = opened_;
  int64_t held_bytes_ = 0;
  Clock::time_point checked_;  // Its progress, which then was:
  int64_t moved_when_checked_ = 0;
};

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_CONNECTION_H_
