#include "server/frontends/grpc/inference/shared_memory.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/frontends/grpc/inference/codec.h"

namespace tensord::rpc::oip {

void AddSharedMemoryMethods(protocol::SharedMemory& memory, Methods& methods) {
  methods[absl::StrCat(kService, "SystemSharedMemoryRegister")] =
      SimpleMethod<inference::SystemSharedMemoryRegisterRequest>(
          [&memory](const auto& request, const Caller& caller)
              -> absl::StatusOr<inference::SystemSharedMemoryRegisterResponse> {
            ABSL_RETURN_IF_ERROR(memory.Register(request, caller.is_local()));
            return inference::SystemSharedMemoryRegisterResponse();
          });
  methods[absl::StrCat(kService, "SystemSharedMemoryUnregister")] =
      SimpleMethod<inference::SystemSharedMemoryUnregisterRequest>(
          [&memory](const auto& request, const Caller& caller)
              -> absl::StatusOr<
                  inference::SystemSharedMemoryUnregisterResponse> {
            ABSL_RETURN_IF_ERROR(
                memory.Unregister(request.name(), caller.is_local()));
            return inference::SystemSharedMemoryUnregisterResponse();
          });
  methods[absl::StrCat(kService, "SystemSharedMemoryStatus")] =
      SimpleMethod<inference::SystemSharedMemoryStatusRequest>(
          [&memory](const auto& request, const Caller& caller) {
            return memory.List(request.name(), caller.is_local());
          });
  methods[absl::StrCat(kService, "CudaSharedMemoryUnregister")] = {
      [](const Message&, Exchange exchange) { exchange.Reply({}); }};
}

}  // namespace tensord::rpc::oip
