// TLS and mutual TLS.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TLS_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TLS_H_

#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tensord::rpc {

// Paths of PEM files. All are empty for plain text.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If set, clients must show a certificate from it.
};

// Fails if a file is unusable now. Afterwards they are read every second, and
// new connections get what they hold.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeCredentials(
    const TlsFiles& files);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_TLS_H_
