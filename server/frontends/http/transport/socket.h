// A client's connection, in plain text or TLS.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_SOCKET_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_SOCKET_H_

#include <openssl/ssl.h>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace tensord::http {

namespace asio = ::boost::asio;

// It drives OpenSSL on the descriptor itself, since Asio's stream would keep 68
// KiB of buffers for each idle client. Only its own event loop may use it.
class Socket {
 public:
  // `tls` is null for plain text. The handshake happens in the first Read().
  Socket(asio::ip::tcp::socket socket, SSL_CTX* tls);

  // Returns 0 at the end, and after an error or Close(). It writes to `out`
  // only just before it returns.
  asio::awaitable<int64_t> Read(absl::Span<char> out);

  asio::awaitable<bool> Write(std::vector<std::string_view> parts);

  void EndWrites();
  void Close();

  asio::any_io_executor executor() { return socket_.get_executor(); }
  bool is_open() const { return socket_.is_open(); }
  bool is_local() const { return is_local_; }
  const std::string& peer() const { return peer_; }
  bool HasHungUp();

  // The bytes read and written so far.
  int64_t moved() const { return moved_; }

 private:
  struct Attempt {
    int64_t bytes = 0;  // With nothing to wait for, 0 means the end.
    std::optional<asio::socket_base::wait_type> wait;
  };

  Attempt TryRead(absl::Span<char> out);
  Attempt TryWrite(absl::Span<const std::string_view> parts);
  Attempt AfterTls(int result) const;

  template <typename Try>
  asio::awaitable<int64_t> Retry(Try attempt);

  asio::ip::tcp::socket socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  std::string peer_;
  bool is_local_ = false;
  int64_t moved_ = 0;
  int64_t moved_at_last_turn_ = 0;
};

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_SOCKET_H_
