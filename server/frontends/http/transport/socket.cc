#include "server/frontends/http/transport/socket.h"

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <cerrno>
#include <tuple>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"

namespace tensord::http {
namespace {

// A fast client lets the others have a turn after so many bytes.
constexpr int64_t kTurnBytes = 1 << 20;

}  // namespace

Socket::Socket(asio::ip::tcp::socket socket, SSL_CTX* tls)
    : socket_(std::move(socket)),
      tls_(tls == nullptr ? nullptr : SSL_new(tls), SSL_free) {
  boost::system::error_code error;
  std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), error);
  std::ignore = socket_.native_non_blocking(true, error);
  const asio::ip::tcp::endpoint remote = socket_.remote_endpoint(error);
  asio::ip::address peer = remote.address();
  if (peer.is_v6() && peer.to_v6().is_v4_mapped())
    peer = asio::ip::make_address_v4(asio::ip::v4_mapped, peer.to_v6());
  is_local_ = peer.is_loopback();
  peer_ = peer.is_v4()
              ? absl::StrCat(peer.to_string(), ":", remote.port())
              : absl::StrCat("[", peer.to_string(), "]:", remote.port());
  if (tls == nullptr) return;
  if (tls_ == nullptr || SSL_set_fd(tls_.get(), socket_.native_handle()) != 1) {
    Close();
    return;
  }
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_set_accept_state(tls_.get());
}

template <typename Try>
asio::awaitable<int64_t> Socket::Retry(Try attempt) {
  if (moved_ - moved_at_last_turn_ > kTurnBytes) {
    moved_at_last_turn_ = moved_;
    co_await asio::post(socket_.get_executor(), asio::use_awaitable);
  }
  while (is_open()) {
    const Attempt made = attempt();
    moved_ += made.bytes;
    if (!made.wait) co_return made.bytes;
    co_await socket_.async_wait(*made.wait,
                                asio::as_tuple(asio::use_awaitable));
  }
  co_return 0;
}

asio::awaitable<int64_t> Socket::Read(absl::Span<char> out) {
  return Retry([this, out] { return TryRead(out); });
}

asio::awaitable<bool> Socket::Write(std::vector<std::string_view> parts) {
  std::erase(parts, "");
  absl::Span<std::string_view> rest = absl::MakeSpan(parts);
  const auto attempt = [&] { return TryWrite(rest); };
  while (!rest.empty()) {
    int64_t written = co_await Retry(attempt);
    if (written == 0) co_return false;
    for (; !rest.empty() && written >= std::ssize(rest[0]);
         rest.remove_prefix(1))
      written -= std::ssize(rest[0]);
    if (written > 0) rest[0].remove_prefix(written);
  }
  co_return true;
}

Socket::Attempt Socket::TryRead(absl::Span<char> out) {
  const int size = static_cast<int>(std::min<size_t>(out.size(), kTurnBytes));
  if (tls_ != nullptr) return AfterTls(SSL_read(tls_.get(), out.data(), size));
  const int64_t bytes = recv(socket_.native_handle(), out.data(), size, 0);
  if (bytes < 0 && (errno == EAGAIN || errno == EINTR))
    return {.wait = asio::socket_base::wait_read};
  return {std::max<int64_t>(bytes, 0)};
}

Socket::Attempt Socket::TryWrite(absl::Span<const std::string_view> parts) {
  if (tls_ != nullptr) {
    return AfterTls(SSL_write(
        tls_.get(), parts[0].data(),
        static_cast<int>(std::min<size_t>(parts[0].size(), kTurnBytes))));
  }
  absl::InlinedVector<iovec, 4> vectors;
  for (const std::string_view part : parts)
    vectors.push_back({const_cast<char*>(part.data()), part.size()});
  const msghdr message = {.msg_iov = vectors.data(),
                          .msg_iovlen = vectors.size()};
  const int64_t bytes =
      sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL);
  if (bytes < 0 && (errno == EAGAIN || errno == EINTR))
    return {.wait = asio::socket_base::wait_write};
  return {std::max<int64_t>(bytes, 0)};
}

Socket::Attempt Socket::AfterTls(int result) const {
  if (result > 0) return {result};
  const int why = SSL_get_error(tls_.get(), result);
  ERR_clear_error();  // Else the thread's next connection would see it.
  if (why == SSL_ERROR_WANT_READ) return {.wait = asio::socket_base::wait_read};
  if (why == SSL_ERROR_WANT_WRITE)
    return {.wait = asio::socket_base::wait_write};
  return {};
}

void Socket::EndWrites() {
  if (!is_open()) return;
  if (tls_ != nullptr) {
    SSL_shutdown(tls_.get());
    ERR_clear_error();
    tls_ = nullptr;  // What still comes is only dropped.
  }
  shutdown(socket_.native_handle(), SHUT_WR);
}

void Socket::Close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

bool Socket::HasHungUp() {
  pollfd watched = {.fd = socket_.native_handle(), .events = POLLRDHUP};
  return !is_open() || poll(&watched, 1, 0) > 0;
}

}  // namespace tensord::http
