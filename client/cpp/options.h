// The settings of a client and of one call.

#ifndef TENSORD_CLIENT_CPP_OPTIONS_H_
#define TENSORD_CLIENT_CPP_OPTIONS_H_

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace tensord::client {

// The files are in PEM format.
struct TlsOptions {
  std::string ca_file;  // Whom to trust. Empty means the system's authorities.

  // For mutual TLS: the client's certificate chain and its private key.
  std::string cert_file;
  std::string key_file;

  // The name in the server's certificate, where the address has another.
  std::string server_name;
};

struct ClientOptions {
  // HOST:PORT, unix:PATH, or any other target that gRPC resolves. Calls take
  // turns among a name's addresses, or those of a list: "ipv4:A:PORT,B:PORT".
  std::string address = "127.0.0.1:8001";

  std::optional<TlsOptions> tls;

  // A bearer token, sent with every call. Without TLS, the network can read it.
  std::string token;

  // From 1 to 5. A call that fails with UNAVAILABLE is tried again, on the next
  // replica, after the wait that the server asks for or else a growing one.
  int max_attempts = 5;

  // How long an address may stay silent before it counts as unreachable. One
  // that refuses the connection fails a call at once.
  absl::Duration connect_timeout = absl::Seconds(3);

  // For each call that has no deadline of its own. Streams are exempt.
  absl::Duration timeout = absl::InfiniteDuration();
};

struct CallOptions {
  // The call then fails with DEADLINE_EXCEEDED. The server is told of it.
  std::optional<absl::Time> deadline;
};

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_OPTIONS_H_
