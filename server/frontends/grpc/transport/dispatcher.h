// Receives every call, checks it and hands it to its method.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_DISPATCHER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_DISPATCHER_H_

#include <grpcpp/generic/callback_generic_service.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/frontends/grpc/transport/connection.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/grpc/transport/server_call.h"
#include "server/serving/access/tokens.h"
#include "server/telemetry/metrics.h"

namespace tensord::rpc {

// Over all connections. Each takes some tens of kilobytes inside gRPC.
inline constexpr int kMaxCalls = 16384;

// Thread-safe. Must outlive the gRPC server that it is registered with.
class Dispatcher final : public grpc::CallbackGenericService {
 public:
  struct Options {
    int64_t max_message_bytes;
    Clock::duration transfer_timeout;  // Zero for none.
    const Tokens* tokens = nullptr;    // Without any, everyone may call.

    // Called when a client leaves with requests unanswered. It must set
    // `requested`.
    std::function<void(Cancellation&)> cancel;
  };

  Dispatcher(Methods methods, const Options& options,
             const Connections& connections, ReadGate& gate,
             MemoryBudget& budget, Metrics& metrics);

  // Applies the transfer timeout.
  void CancelStalled(Clock::time_point now);

  // Refuses new streams, and ends each open one once what it has read is
  // answered. From `grace_end` on, it refuses all calls that take tensors.
  void Drain(Clock::time_point grace_end);

  int64_t open_calls() const;

  // Rises whenever memory may have been taken or freed.
  int64_t activity() const { return shared_.messages + finished_; }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;
  absl::StatusOr<ServerCall*> Accept(
      grpc::GenericCallbackServerContext& context, const Method& method);
  void Retire(ServerCall* call);
  std::vector<std::shared_ptr<ServerCall>> Snapshot() const;

  const Methods methods_;
  const Options options_;
  const Connections& connections_;
  ServerCall::Shared shared_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<ServerCall*, std::shared_ptr<ServerCall>> calls_
      ABSL_GUARDED_BY(mutex_);
  // Set by Drain().
  std::optional<Clock::time_point> grace_end_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> accepted_ = 0;
  std::atomic<int64_t> finished_ = 0;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_DISPATCHER_H_
