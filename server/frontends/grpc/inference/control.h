// RepositoryModelLoad and RepositoryModelUnload.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_CONTROL_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_CONTROL_H_

#include "server/frontends/grpc/transport/method.h"
#include "server/serving/repository/repository.h"

namespace tensord::rpc::oip {

// Unless `allowed`, both only say how to allow them. `repository` must outlive
// the methods.
void AddControlMethods(Repository& repository, bool allowed, Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_CONTROL_H_
