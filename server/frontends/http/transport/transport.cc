#include "server/frontends/http/transport/transport.h"

#include <algorithm>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <cstring>
#include <deque>
#include <list>
#include <thread>
#include <tuple>
#include <utility>

#include "server/frontends/http/transport/connection.h"

namespace tensord::http {

using asio::ip::tcp;

// A thread, and the connections that it serves.
class Transport::Loop {
 public:
  Loop(Site& site, size_t max_connections)
      : site_(site),
        max_connections_(max_connections),
        thread_([this] { context_.run(); }) {}

  asio::io_context& context() { return context_; }

  // `socket` belongs to context().
  void Adopt(tcp::socket socket) {
    ++site_.connections;
    asio::co_spawn(context_, Serve(std::move(socket)), asio::detached);
  }

  template <typename Visit>
  void ForEach(Visit visit) {
    asio::post(context_,
               [this, visit] { std::ranges::for_each(connections_, visit); });
  }

  void Stop() {
    asio::post(context_, [this] { max_connections_ = 0; });
    ForEach(&Connection::Close);
    work_.reset();
    thread_.join();
  }

 private:
  asio::awaitable<void> Serve(tcp::socket socket) {
    if (MakeRoom()) {
      const auto connection =
          connections_.emplace(connections_.end(), std::move(socket), site_);
      co_await connection->Serve();
      connections_.erase(connection);
    }
    --site_.connections;
  }

  // At the limit, the connection that has been idle the longest gives way.
  bool MakeRoom() {
    if (connections_.size() < max_connections_) return true;
    const auto idlest =
        std::ranges::min_element(connections_, {}, &Connection::idle_since);
    if (max_connections_ == 0 ||
        idlest->idle_since() == Clock::time_point::max())
      return false;
    idlest->Close();
    return true;
  }

  Site& site_;
  size_t max_connections_;
  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{
      context_.get_executor()};
  std::list<Connection> connections_;
  std::thread thread_;
};

struct Transport::State {
  State(Routes routes, Options options, Memory memory)
      : site(std::move(routes), std::move(options), memory) {
    const int most = site.options.max_connections;
    const int count =
        std::clamp(site.options.workers / 4, 1, std::clamp(most / 64, 1, 8));
    for (int i = 0; i < count; ++i) loops.emplace_back(site, most / count);
  }

  asio::awaitable<void> Accept(tcp::acceptor& acceptor) {
    asio::steady_timer pause(acceptor.get_executor());
    for (size_t turn = 0; acceptor.is_open(); ++turn) {
      Loop& loop = loops[turn % loops.size()];
      tcp::socket socket(loop.context());
      const auto [error] = co_await acceptor.async_accept(
          socket, asio::as_tuple(asio::use_awaitable));
      if (!error) {
        loop.Adopt(std::move(socket));
      } else if (acceptor
                     .is_open()) {  // It is out of descriptors, most likely.
        pause.expires_after(std::chrono::milliseconds(20));
        co_await pause.async_wait(asio::as_tuple(asio::use_awaitable));
      }
    }
  }

  void StopListening() {
    for (tcp::acceptor& acceptor : acceptors) {
      asio::post(acceptor.get_executor(), [&acceptor] {
        boost::system::error_code ignored;
        std::ignore = acceptor.close(ignored);
      });
    }
  }

  Site site;
  std::deque<Loop> loops;
  std::deque<tcp::acceptor> acceptors;  // The first loop's.
};

Transport::Transport(Routes routes, Options options, Memory memory)
    : state_(std::make_unique<State>(std::move(routes), std::move(options),
                                     memory)) {}

Transport::~Transport() {
  state_->StopListening();
  for (Loop& loop : state_->loops) loop.Stop();
  state_->site.pool.join();
  state_->site.inflaters.join();
}

absl::StatusOr<int> Transport::Listen(absl::Span<const Endpoint> endpoints) {
  int port = 0;
  std::string failure;
  for (const auto& [address, size] : endpoints) {
    tcp::endpoint endpoint;
    std::memcpy(endpoint.data(), address, size);
    if (port != 0) endpoint.port(port);
    try {
      tcp::acceptor acceptor(state_->loops[0].context(), endpoint.protocol());
      acceptor.set_option(tcp::acceptor::reuse_address(true));
      if (endpoint.address().is_v6())
        acceptor.set_option(asio::ip::v6_only(false));
      acceptor.bind(endpoint);
      acceptor.listen();
      port = acceptor.local_endpoint().port();
      asio::co_spawn(
          state_->loops[0].context(),
          state_->Accept(state_->acceptors.emplace_back(std::move(acceptor))),
          asio::detached);
    } catch (const boost::system::system_error& error) {
      failure = error.code().message();
    }
  }
  if (port == 0) return absl::UnavailableError(failure);
  return port;
}

void Transport::Sweep() {
  Site& site = state_->site;
  site.intake.set_capacity(site.memory.budget.capacity() / 2);
  if (site.connections == 0) return;
  for (Loop& loop : state_->loops)
    loop.ForEach([now = Clock::now()](Connection& connection) {
      connection.Sweep(now);
    });
}

void Transport::Drain() {
  state_->site.drain_start = Clock::now();
  state_->StopListening();
}

bool Transport::IsDrained() const {
  return open_requests() == 0 &&
         (connections() == 0 ||
          Clock::now() - kDrainGrace > state_->site.drain_start.load());
}

int64_t Transport::connections() const { return state_->site.connections; }
int64_t Transport::open_requests() const { return state_->site.open_requests; }
int64_t Transport::activity() const { return state_->site.activity; }

}  // namespace tensord::http
