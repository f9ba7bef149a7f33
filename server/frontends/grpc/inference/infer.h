// ModelInfer and ModelStreamInfer, and the two calls that explain a model.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_INFER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_INFER_H_

#include "server/frontends/grpc/transport/method.h"
#include "server/frontends/protocol/shared_memory.h"
#include "server/serving/inference/service.h"

namespace tensord::rpc::oip {

// The arguments must outlive the methods and the requests they have taken.
void AddInferMethods(const InferenceService& service,
                     protocol::SharedMemory& shared_memory, Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_INFER_H_
