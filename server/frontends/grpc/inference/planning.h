// Finds or makes the plan for a request to a model.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_PLANNING_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_PLANNING_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/frontends/grpc/inference/binding.h"
#include "server/graph/plan/plan.h"
#include "server/runtime/executor.h"
#include "server/serving/repository/served_model.h"

namespace tensord::rpc::oip {

// The plan's inputs and outputs are in the order of the binding's.
absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const ServedModel& served,
                                                    const Binding& binding,
                                                    Executor& executor);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_INFERENCE_PLANNING_H_
