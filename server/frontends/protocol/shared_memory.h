// Triton's system shared-memory extension.

#ifndef TENSORD_SERVER_FRONTENDS_PROTOCOL_SHARED_MEMORY_H_
#define TENSORD_SERVER_FRONTENDS_PROTOCOL_SHARED_MEMORY_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "inference/inference.pb.h"
#include "server/serving/shared_memory/registry.h"
#include "server/telemetry/metrics.h"

namespace tensord::protocol {

// `is_local` says that the caller is on this machine. Thread-safe.
class SharedMemory {
 public:
  SharedMemory(bool enabled, Metrics& metrics);

  // Fails unless the extension is on and the caller is local.
  absl::StatusOr<RegionRegistry*> For(bool is_local);

  absl::Status Register(
      const inference::SystemSharedMemoryRegisterRequest& request,
      bool is_local);

  // For both, an empty name means every region.
  absl::Status Unregister(std::string_view name, bool is_local);
  absl::StatusOr<inference::SystemSharedMemoryStatusResponse> List(
      std::string_view name, bool is_local);

  // Call it about once a second.
  void Sweep() { regions_.DropLapsedLeases(); }

 private:
  const bool enabled_;
  RegionRegistry regions_;
};

}  // namespace tensord::protocol

#endif  // TENSORD_SERVER_FRONTENDS_PROTOCOL_SHARED_MEMORY_H_
