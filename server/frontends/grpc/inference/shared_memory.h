// Triton's system shared-memory extension.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_SHARED_MEMORY_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_SHARED_MEMORY_H_

#include "absl/status/statusor.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/serving/shared_memory/registry.h"
#include "server/telemetry/metrics.h"

namespace tensord::rpc::oip {

// Thread-safe. Must outlive its methods.
class SharedMemory {
 public:
  SharedMemory(bool enabled, Metrics& metrics);

  // Fails unless the extension is on and the caller is on this machine.
  absl::StatusOr<RegionRegistry*> For(const Caller& caller);

  void AddMethods(Methods& methods);

 private:
  const bool enabled_;
  RegionRegistry regions_;
};

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_SHARED_MEMORY_H_
