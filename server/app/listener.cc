#include "server/app/listener.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "server/app/address.h"

namespace tensord {
namespace {

// Returns the address with the port that it got.
absl::StatusOr<Address> ListenOn(std::string_view text,
                                 rpc::Transport& transport) {
  ABSL_ASSIGN_OR_RETURN(Address address, Address::Parse(text));
  ABSL_ASSIGN_OR_RETURN(const auto resolved, address.ResolveFree());
  ABSL_ASSIGN_OR_RETURN(address.port, transport.Listen(resolved));
  return address;
}

}  // namespace

int64_t MaxMessageBytes(const ServerOptions& options) {
  return rpc::LargestMessage(options.executor.memory_budget,
                             options.executor.limits.max_tensor_bytes +
                                 int64_t{wire::kMaxHeaderBytes});
}

absl::Status Listen(const ServerOptions& options, rpc::Transport& transport) {
  std::vector<Address> addresses;
  for (const std::string& text : options.listen) {
    ABSL_ASSIGN_OR_RETURN(addresses.emplace_back(), ListenOn(text, transport),
                          _.SetPrepend() << "--listen=" << text << ": ");
  }
  for (const Address& address : addresses) {
    LOG(INFO) << "serving gRPC on " << address.ToString();
    WarnIfOpen(options, address);
  }
  return absl::OkStatus();
}

absl::StatusOr<Address> Listen(std::string_view text,
                               http::Transport& transport) {
  ABSL_ASSIGN_OR_RETURN(Address address, Address::Parse(text));
  if (address.is_unix()) return absl::InvalidArgumentError("not HOST:PORT");
  ABSL_ASSIGN_OR_RETURN(auto resolved, address.ResolveFree());
  if (address.host ==
      "::") {  // As for gRPC, it holds where there is no IPv6 too.
    ABSL_ASSIGN_OR_RETURN(
        const auto others,
        (Address{.host = "0.0.0.0", .port = address.port}.ResolveFree()));
    resolved.insert(resolved.end(), others.begin(), others.end());
  }
  std::vector<http::Transport::Endpoint> endpoints;
  endpoints.reserve(resolved.size());
  for (const rpc::SocketAddress& each : resolved)
    endpoints.push_back({each.address(), each.size()});
  ABSL_ASSIGN_OR_RETURN(address.port, transport.Listen(endpoints));
  return address;
}

void WarnIfOpen(const ServerOptions& options, const Address& address) {
  const bool open = options.token_file.empty() && options.tls.client_ca.empty();
  LOG_IF(WARNING, open && !address.is_local())
      << "anyone who can reach " << address.ToString()
      << " may call it; see --token-file and --tls-client-ca";
}

}  // namespace tensord
