// The calls of the shared-memory extension.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_SHARED_MEMORY_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_SHARED_MEMORY_H_

#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/protocol/shared_memory.h"

namespace tensord::rpc::oip {

// `memory` must outlive the methods.
void AddSharedMemoryMethods(protocol::SharedMemory& memory, Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_SHARED_MEMORY_H_
