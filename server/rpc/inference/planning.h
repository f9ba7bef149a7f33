// Finds or makes the plan for a request to a model.

#ifndef TENSORD_SERVER_RPC_INFERENCE_PLANNING_H_
#define TENSORD_SERVER_RPC_INFERENCE_PLANNING_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/execution/executor.h"
#include "server/graph/plan.h"
#include "server/models/repository/served_model.h"
#include "server/rpc/inference/binding.h"

namespace tensord::rpc::oip {

// The plan's inputs and outputs are in the order of the binding's.
absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const ServedModel& served,
                                                    const Binding& binding,
                                                    Executor& executor);

}  // namespace tensord::rpc::oip

#endif  // TENSORD_SERVER_RPC_INFERENCE_PLANNING_H_
