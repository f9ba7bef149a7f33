// ModelInfer and ModelStreamInfer.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_INFER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_INFER_H_

#include "server/frontends/grpc/inference/shared_memory.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/runtime/executor.h"
#include "server/serving/repository/repository.h"
#include "server/telemetry/metrics.h"

namespace tensord::rpc::oip {

// The arguments must outlive the methods and the requests they have admitted.
void AddInferMethods(Executor& executor, const Repository& repository,
                     SharedMemory& shared_memory, Metrics& metrics,
                     Methods& methods);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_INFER_H_
