// Receives every call, checks it and hands it to its method.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_DISPATCHER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_DISPATCHER_H_

#include <grpcpp/generic/callback_generic_service.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "server/frontends/grpc/transport/call.h"
#include "server/frontends/grpc/transport/method.h"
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
  };

  Dispatcher(Methods methods, const Options& options, Scheduler& scheduler,
             MemoryBudget& budget, Metrics& metrics);

  // Applies the time limits. Call it a few times a second, and as often as
  // ReadGate::kSilence while reads are waiting.
  void Sweep();
  int64_t reads_waiting() const { return host_.gate.waiting(); }

  // Refuses new streams and tensors, and ends each stream once what it has read
  // is answered.
  void Drain();

  int64_t open_calls() const;

  // Rises whenever memory may have been taken or freed.
  int64_t activity() const { return host_.messages + finished_; }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;
  absl::StatusOr<Call*> Accept(grpc::CallbackServerContext& context,
                               const Method& method);
  void Retire(Call* call);
  std::vector<std::shared_ptr<Call>> Snapshot() const;

  const Methods methods_;
  const Options options_;
  Call::Host host_;

  mutable std::mutex mutex_;
  absl::flat_hash_map<Call*, std::shared_ptr<Call>> calls_
      ABSL_GUARDED_BY(mutex_);
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<int64_t> accepted_ = 0;
  std::atomic<int64_t> finished_ = 0;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_DISPATCHER_H_
