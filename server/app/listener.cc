#include "server/app/listener.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <chrono>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/app/address.h"

namespace tensord {
namespace {

using namespace std::chrono_literals;

// Further calls on a connection wait in the client.
constexpr int kMaxStreamsPerConnection = 1024;

int Milliseconds(Clock::duration duration) {
  return static_cast<int>(
      std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

void Configure(const ServerOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(MaxMessageBytes(options)));
  // The backstop for bytes that arrive unasked. Near it, gRPC narrows its
  // windows; past it, it cancels calls.
  builder.SetResourceQuota(grpc::ResourceQuota("tensord").Resize(
      options.executor.memory_budget + (64 << 20)));

  const auto set = [&](const char* name, int value) {
    builder.AddChannelArgument(name, value);
  };
  set(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second server would share the port.
  set(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Left to probe the link, gRPC widens every stream's window until whole
  // messages arrive unasked. A message that is being read gets 1 MiB more.
  set(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  set(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, rpc::kUngatedBytes);
  set(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  set(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreamsPerConnection);
  set(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
  set(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, Milliseconds(10s));
  // Calls in progress may stay on the old connection: Triton's clients do not
  // reopen a stream.
  if (options.max_connection_age > 0s) {
    set(GRPC_ARG_MAX_CONNECTION_AGE_MS,
        Milliseconds(options.max_connection_age));
  }
  // Finds clients that vanished, and bears with those that look for us.
  set(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(60s));
  set(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  set(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, Milliseconds(1s));
}

absl::StatusOr<Address> FreeAddress(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(Address address, Address::Parse(text));
  ABSL_RETURN_IF_ERROR(address.CheckFree());
  return address;
}

}  // namespace

int64_t MaxMessageBytes(const ServerOptions& options) {
  return options.executor.limits.max_tensor_bytes +
         int64_t{wire::kMaxHeaderBytes};
}

absl::StatusOr<std::unique_ptr<grpc::Server>> Listen(
    const ServerOptions& options, rpc::Dispatcher& dispatcher) {
  ABSL_ASSIGN_OR_RETURN(const auto credentials,
                        rpc::MakeCredentials(options.tls));
  std::vector<Address> addresses;
  for (const std::string& text : options.listen) {
    ABSL_ASSIGN_OR_RETURN(addresses.emplace_back(), FreeAddress(text),
                          _.SetPrepend() << "--listen=" << text << ": ");
  }

  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  Configure(options, builder);
  builder.RegisterCallbackGenericService(&dispatcher);
  for (Address& address : addresses) {
    builder.AddListeningPort(address.ToString(), credentials, &address.port);
  }
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("--listen=", absl::StrJoin(options.listen, ","),
                     ": cannot listen there"));
  }

  const bool open = options.token_file.empty() && options.tls.client_ca.empty();
  for (const Address& address : addresses) {
    LOG(INFO) << "serving gRPC on " << address.ToString();
    LOG_IF(WARNING, open && !address.is_local())
        << "anyone who can reach " << address.ToString()
        << " may call it; see --token-file and --tls-client-ca";
  }
  return server;
}

void RemoveSocketFiles(const ServerOptions& options) {
  for (const std::string& text : options.listen) {
    const absl::StatusOr<Address> address = Address::Parse(text);
    if (address.ok() && address->is_unix()) unlink(address->path.c_str());
  }
}

}  // namespace tensord
