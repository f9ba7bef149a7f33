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
  const bool open = options.token_file.empty() && options.tls.client_ca.empty();
  for (const Address& address : addresses) {
    LOG(INFO) << "serving gRPC on " << address.ToString();
    LOG_IF(WARNING, open && !address.is_local())
        << "anyone who can reach " << address.ToString()
        << " may call it; see --token-file and --tls-client-ca";
  }
  return absl::OkStatus();
}

}  // namespace tensord
