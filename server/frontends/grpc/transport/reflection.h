// gRPC's reflection service, which lets grpcurl call without a .proto file.
//
// gRPC's own would bypass the token check and bring a pool of threads.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_REFLECTION_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_REFLECTION_H_

#include <vector>

#include "google/protobuf/descriptor.h"
#include "server/frontends/grpc/transport/method.h"

namespace tensord::rpc {

// Describes the services of `files`, the health service and itself.
void AddReflection(std::vector<const google::protobuf::FileDescriptor*> files,
                   Methods& methods);

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_REFLECTION_H_
