// The addresses that the server listens on.

#ifndef TENSORD_SERVER_APP_ADDRESS_H_
#define TENSORD_SERVER_APP_ADDRESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/frontends/grpc/transport/acceptor.h"

namespace tensord {

struct Address {
  // Takes "HOST:PORT", with an IPv6 host in brackets and ":PORT" for every
  // interface, or "unix:PATH".
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool is_unix() const { return !path.empty(); }

  // Whether only this machine can reach it.
  bool is_local() const;

  // What to bind. Fails if another server has it: gRPC would take over a Unix
  // socket, and for a port does not return the cause.
  absl::StatusOr<std::vector<rpc::SocketAddress>> ResolveFree() const;

  std::string ToString() const;

  std::string path;
  std::string host;  // Without brackets.
  int port = 0;      // 0 picks a free one.
};

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_ADDRESS_H_
