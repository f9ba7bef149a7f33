#include "server/frontends/protocol/shared_memory.h"

#include "absl/status/status_macros.h"

namespace tensord::protocol {

SharedMemory::SharedMemory(bool enabled, Metrics& metrics) : enabled_(enabled) {
  metrics.Export("tensord_shared_memory_regions", "Regions mapped.",
                 &Region::count);
}

absl::StatusOr<RegionRegistry*> SharedMemory::For(bool is_local) {
  if (!enabled_) {
    return absl::FailedPreconditionError(
        "shared memory is off; start the server with --shared-memory");
  }
  if (!is_local) {
    return absl::PermissionDeniedError(
        "shared memory is only for callers on a Unix socket or loopback");
  }
  return &regions_;
}

absl::Status SharedMemory::Register(
    const inference::SystemSharedMemoryRegisterRequest& request,
    bool is_local) {
  ABSL_RETURN_IF_ERROR(For(is_local).status());
  return regions_.Register(request.name(), request.key(), request.offset(),
                           request.byte_size());
}

absl::Status SharedMemory::Unregister(std::string_view name, bool is_local) {
  // Clients clear the regions out of habit, whether they use any or not.
  if (!enabled_) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(For(is_local).status());
  regions_.Unregister(name);
  return absl::OkStatus();
}

absl::StatusOr<inference::SystemSharedMemoryStatusResponse> SharedMemory::List(
    std::string_view name, bool is_local) {
  ABSL_RETURN_IF_ERROR(For(is_local).status());
  ABSL_ASSIGN_OR_RETURN(const RegionRegistry::Regions found,
                        regions_.List(name));
  inference::SystemSharedMemoryStatusResponse response;
  for (const auto& [each, region] : found) {
    auto& status = (*response.mutable_regions())[each];
    status.set_name(each);
    status.set_key(region->key());
    status.set_offset(region->offset());
    status.set_byte_size(region->size());
  }
  return response;
}

}  // namespace tensord::protocol
