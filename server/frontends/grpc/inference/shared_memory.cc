#include "server/frontends/grpc/inference/shared_memory.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "inference/inference.pb.h"
#include "server/frontends/grpc/inference/codec.h"

namespace tensord::rpc::oip {

SharedMemory::SharedMemory(bool enabled, Metrics& metrics) : enabled_(enabled) {
  metrics.Export("tensord_shared_memory_regions", "Regions mapped.",
                 &Region::count);
}

absl::StatusOr<RegionRegistry*> SharedMemory::For(const Caller& caller) {
  if (!enabled_) {
    return absl::FailedPreconditionError(
        "shared memory is off; start the server with --shared-memory");
  }
  if (!caller.is_local()) {
    return absl::PermissionDeniedError(
        "shared memory is only for callers on a Unix socket or loopback");
  }
  return &regions_;
}

void SharedMemory::AddMethods(Methods& methods) {
  methods[absl::StrCat(kService, "SystemSharedMemoryRegister")] =
      SimpleMethod<inference::SystemSharedMemoryRegisterRequest>(
          [this](const auto& request, const Caller& caller)
              -> absl::StatusOr<inference::SystemSharedMemoryRegisterResponse> {
            ABSL_ASSIGN_OR_RETURN(RegionRegistry * regions, For(caller));
            ABSL_RETURN_IF_ERROR(
                regions->Register(request.name(), request.key(),
                                  request.offset(), request.byte_size()));
            return inference::SystemSharedMemoryRegisterResponse();
          });
  methods[absl::StrCat(kService, "SystemSharedMemoryUnregister")] =
      SimpleMethod<inference::SystemSharedMemoryUnregisterRequest>(
          [this](const auto& request, const Caller& caller)
              -> absl::StatusOr<
                  inference::SystemSharedMemoryUnregisterResponse> {
            // Clients clear the regions out of habit, whether they use any or
            // not.
            if (enabled_) {
              ABSL_ASSIGN_OR_RETURN(RegionRegistry * regions, For(caller));
              regions->Unregister(request.name());
            }
            return inference::SystemSharedMemoryUnregisterResponse();
          });
  methods[absl::StrCat(kService, "SystemSharedMemoryStatus")] =
      SimpleMethod<inference::SystemSharedMemoryStatusRequest>(
          [this](const auto& request, const Caller& caller)
              -> absl::StatusOr<inference::SystemSharedMemoryStatusResponse> {
            ABSL_ASSIGN_OR_RETURN(const RegionRegistry* regions, For(caller));
            ABSL_ASSIGN_OR_RETURN(const RegionRegistry::Regions found,
                                  regions->List(request.name()));
            inference::SystemSharedMemoryStatusResponse response;
            for (const auto& [name, region] : found) {
              auto& status = (*response.mutable_regions())[name];
              status.set_name(name);
              status.set_key(region->key());
              status.set_offset(region->offset());
              status.set_byte_size(region->size());
            }
            return response;
          });
  methods[absl::StrCat(kService, "CudaSharedMemoryUnregister")] = {
      [](const Message&, Exchange exchange) { exchange.Reply({}); }};
}

}  // namespace tensord::rpc::oip
