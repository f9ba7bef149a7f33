#include "server/frontends/grpc/transport/transport.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <utility>

#include "absl/status/status_macros.h"
#include "server/frontends/grpc/transport/inbox.h"
#include "server/frontends/grpc/transport/tls_endpoint.h"

namespace tensord::rpc {
namespace {

using namespace std::chrono_literals;

int Milliseconds(Clock::duration duration) {
  return static_cast<int>(
      std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

void Configure(const Transport::Options& options,
               grpc::ServerBuilder& builder) {
  const auto set = [&](const char* name, int value) {
    builder.AddChannelArgument(name, value);
  };
  // ServerCall checks a message's size, and decompresses it.
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(options.calls.max_message_bytes));
  set(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  set(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Left to probe the link, gRPC widens every stream's window until whole
  // messages arrive unasked. A message that is being read gets 1 MiB more.
  set(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  set(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kStreamWindow);
  set(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  set(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreamsPerConnection);
  set(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
  // Until the client's first frame.
  set(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, Milliseconds(kHandshakeTimeout));
  // Calls in progress may stay on the old connection: Triton's clients do not
  // reopen a stream.
  if (options.max_connection_age > 0s) {
    set(GRPC_ARG_MAX_CONNECTION_AGE_MS,
        Milliseconds(options.max_connection_age));
  }
  // Finds clients that vanished, and bears with those that look for us.
  set(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(kKeepalive));
  set(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  set(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, Milliseconds(1s));
}

}  // namespace

Transport::Transport(Methods methods, const Options& options,
                     MemoryBudget& budget, Metrics& metrics)
    : tls_(options.tls),
      budget_(budget),
      socket_quota_("sockets"),
      gate_(budget.capacity(), options.calls.max_message_bytes),
      connections_(gate_.backlog()),
      health_(options.services),
      dispatcher_(health_.AddTo(std::move(methods)), options.calls,
                  connections_, gate_, budget, metrics) {
  metrics.Export("tensord_reads_waiting",
                 "Large messages waiting for their turn to be read.",
                 [this] { return gate_.waiting(); });
  metrics.Export("tensord_backlog_bytes",
                 "Received bytes of messages that have no turn to be read.",
                 [this] { return gate_.backlog().reserved(); });

  grpc::ServerBuilder builder;
  Configure(options, builder);
  // Each socket keeps megabytes of spare buffers until its quota is full, so
  // that one is often full. gRPC's own must stay clear of them: it is the
  // backstop for calls' metadata, past which calls and connections are refused.
  const int64_t quota = budget.capacity() + 2 * Inbox::kOverdraft;
  socket_quota_.Resize(quota);
  builder.SetResourceQuota(grpc::ResourceQuota("calls").Resize(quota));
  builder.RegisterCallbackGenericService(&dispatcher_);
  builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(),
                                            listener_);
  server_ = builder.BuildAndStart();
}

Transport::~Transport() {
  acceptors_.clear();
  health_.Stop();
  server_->Shutdown(std::chrono::system_clock::now());
}

absl::StatusOr<int> Transport::Listen(
    absl::Span<const SocketAddress> addresses) {
  ABSL_ASSIGN_OR_RETURN(
      std::unique_ptr<Acceptor> acceptor,
      Acceptor::Start(addresses, socket_quota_,
                      [this](std::unique_ptr<Endpoint> socket) {
                        Accept(std::move(socket));
                      }));
  return acceptors_.emplace_back(std::move(acceptor))->port();
}

void Transport::Sweep() {
  const Clock::time_point now = Clock::now();
  gate_.SetBudget(budget_.capacity());
  gate_.Sweep(now);
  dispatcher_.CancelStalled(now);
  health_.Sweep();
}

Clock::duration Transport::sweep_interval() const {
  if (gate_.waiting() > 0) return ReadGate::kSilence;
  return dispatcher_.open_calls() > 0 ? 100ms : 250ms;
}

void Transport::Drain() {
  for (const std::unique_ptr<Acceptor>& acceptor : acceptors_) acceptor->Stop();
  // First, so that a client whose stream ends knows to open the next elsewhere.
  connections_.GoAway();
  grace_end_ = Clock::now() + kGoAwayGrace;
  dispatcher_.Drain(grace_end_);
  health_.Stop();
}

bool Transport::IsDrained() const {
  return (connections_.empty() || Clock::now() >= grace_end_) &&
         dispatcher_.open_calls() == 0;
}

void Transport::Accept(std::unique_ptr<Endpoint> socket) {
  if (tls_ != nullptr) socket = WithTls(std::move(socket), *tls_->context());
  // It fails only after Shutdown(), and then closes the socket.
  listener_->AcceptConnectedEndpoint(connections_.Add(std::move(socket)))
      .IgnoreError();
}

}  // namespace tensord::rpc
