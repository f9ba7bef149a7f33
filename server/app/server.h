// The whole server, put together.

#ifndef TENSORD_SERVER_APP_SERVER_H_
#define TENSORD_SERVER_APP_SERVER_H_

#include <atomic>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "server/app/heap.h"
#include "server/app/options.h"
#include "server/frontends/grpc/native/service.h"
#include "server/frontends/grpc/transport/transport.h"
#include "server/frontends/http/transport/transport.h"
#include "server/frontends/protocol/queries.h"
#include "server/frontends/protocol/shared_memory.h"
#include "server/runtime/executor.h"
#include "server/serving/access/tokens.h"
#include "server/serving/inference/service.h"
#include "server/serving/repository/repository.h"
#include "server/telemetry/metrics.h"

namespace tensord {

// One thread drives it: Start(), Tick() again and again, Unready(), Drain().
class Server {
 public:
  explicit Server(ServerOptions options);

  absl::Status Start();

  // Does the housekeeping: readiness, time limits, secrets and spare memory.
  // Fails only if required models did not load.
  absl::Status Tick();

  // How soon the next Tick() is due.
  Clock::duration tick_interval() const;

  // Tells load balancers to stay away, and serves on.
  void Unready();

  // Sends clients elsewhere, and finishes their calls.
  void Drain();

  // Whether every reply has been delivered, so that the process may exit. A
  // call that crosses the exit fails as UNAVAILABLE, which clients retry;
  // gRPC's own Shutdown() would make it CANCELLED.
  bool IsDrained() const;

 private:
  enum class Phase { kStarting, kServing, kStopping };

  bool starting() const { return phase_ == Phase::kStarting; }
  bool live();
  bool ready() { return phase_ == Phase::kServing && live(); }
  protocol::ServerState State();
  LoadOptions Loading();
  rpc::Methods Methods();
  http::Routes Routes();
  absl::Status StartTransport();
  absl::Status StartHttp();
  absl::Status StartProbes();
  absl::Status ReloadTokens();
  void RotateSecrets();

  const ServerOptions options_;
  std::atomic<Phase> phase_ = Phase::kStarting;
  absl::Status token_status_;
  absl::Status tls_status_;
  Clock::time_point last_slow_tick_;

  // Each may use those above it.
  Metrics metrics_;
  Executor executor_;
  Trimmer trimmer_;
  std::unique_ptr<Repository> repository_;
  std::optional<InferenceService> inference_;
  std::optional<Tokens> tokens_;
  std::optional<TlsCredentials> tls_;
  std::optional<TlsCredentials> http_tls_;
  rpc::native::Service native_;
  protocol::SharedMemory shared_memory_;
  std::optional<rpc::Transport> transport_;
  std::optional<http::Transport> http_;

  // Probes are answered however full the other two are.
  MemoryBudget probe_budget_{1 << 20};
  std::optional<http::Transport> probes_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_SERVER_H_
