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
  enum class Form { kAlone, kStream, kBatch };

  void Run(Form form, const Message& message, Exchange exchange);
  absl::StatusOr<wire::Writer> Explain(const Message& message);
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const Request& request);

  const std::shared_ptr<RequestMetrics>& metrics(Operation operation) const {
    return metrics_[static_cast<int>(operation)];
  }

  Executor& executor_;
  std::array<std::shared_ptr<RequestMetrics>, 6> metrics_;
};

}  // namespace tensord::rpc::native

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_NATIVE_SERVICE_H_
