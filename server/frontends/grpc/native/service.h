// tensord.v1.TensorService.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_SERVICE_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_SERVICE_H_

#include <array>
#include <memory>

#include "server/frontends/grpc/native/codec.h"
#include "server/frontends/grpc/transport/method.h"
#include "server/runtime/executor.h"
#include "server/telemetry/metrics.h"

namespace tensord::rpc::native {

// Thread-safe. Must outlive its methods and the requests they have admitted.
class Service {
 public:
  Service(Executor& executor, Metrics& metrics);

  void AddMethods(Methods& methods);

 private:
  class Responses;
  class RunTask;
  enum class Form { kAlone, kStream, kBatch, kExplain };

  void Run(Form form, const Message& message, Exchange exchange);

  const std::shared_ptr<RequestMetrics>& metrics(StepsKind kind) const {
    return metrics_[static_cast<int>(kind)];
  }

  Executor& executor_;
  std::array<std::shared_ptr<RequestMetrics>, 6> metrics_;
};

}  // namespace tensord::rpc::native

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_SERVICE_H_
