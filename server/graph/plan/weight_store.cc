#include "server/graph/plan/weight_store.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "server/graph/ir/alias.h"
#include "server/graph/ir/limits.h"
#include "server/graph/passes/weight_expressions.h"

namespace tensord {
namespace {

// How often a planner that waits for another looks whether it should stop.
constexpr std::chrono::milliseconds kStopInterval(50);

absl::StatusOr<Reservation> Reserve(const PlanOptions& options, int64_t bytes) {
  if (options.budget == nullptr || bytes <= 0) return Reservation();
  return options.budget->Reserve(bytes);
}

absl::StatusOr<std::vector<Constant>> Compute(Graph expression,
                                              PlanOptions options) {
  options.weights = nullptr;
  ABSL_ASSIGN_OR_RETURN(const Plan plan,
                        MakePlan(std::move(expression), options));
  // A weight may be larger than the budget, and so may a step on the way to it.
  ABSL_ASSIGN_OR_RETURN(
      const Reservation reserved,
      Reserve(options, plan.workspace_bytes() - 2 * plan.output_bytes()));
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  const auto workspace = std::make_unique_for_overwrite<Line[]>(
      CeilDiv(plan.workspace_bytes(), sizeof(Line)));
  std::vector<Constant> results;
  std::vector<std::byte*> outputs;
  for (const TensorType& type : plan.outputs()) {
    results.emplace_back(type, [&](std::byte* at) { outputs.push_back(at); });
  }
  ABSL_RETURN_IF_ERROR(plan.Run({{},
                                 outputs,
                                 reinterpret_cast<std::byte*>(workspace.get()),
                                 *options.pool}));
  return results;
}

}  // namespace

absl::Status WeightStore::Fold(Graph& graph, const PlanOptions& options) {
  Reservation unkept;  // The planner reserves these again, in the footprint.
  for (const WeightExpression& expression : FindWeightExpressions(graph)) {
    if (options.pool->stop_requested()) return Cancelled();
    const Node& root = *expression.back();
    Results results;
    if (expression.size() == 1 && root.operation.As<AliasSpec>()) {
      results = {graph.tensors[root.inputs[0]].constant->As(
          graph.type(root.outputs[0]))};
    } else {
      ABSL_ASSIGN_OR_RETURN(
          results, Evaluate(Extract(graph, expression), options, unkept));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      graph.tensors[root.outputs[i]].constant = std::move(results[i]);
    }
  }
  graph.Prune();
  return absl::OkStatus();
}

int64_t WeightStore::bytes() const {
  const StdLock lock(mutex_);
  return bytes_;
}

absl::StatusOr<WeightStore::Results> WeightStore::Evaluate(
    Graph expression, const PlanOptions& options, Reservation& unkept) {
  int64_t elements = 0, bytes = 0;
  for (const TensorType& type : expression.types(expression.outputs)) {
    elements += type.elements();
    bytes += type.bytes();
  }
  // What follows from a large result that was not kept is not kept either, and
  // its text would be twice that result's size.
  const bool named = std::ranges::all_of(expression.tensors, [](const auto& t) {
    return !t.constant || t.constant->is_weight() ||
           t.type.bytes() <= kMaxFoldedBytes;
  });
  std::string text = named ? ToString(expression) : "";
  elements += std::ssize(text);

  StdLock lock(mutex_);
  for (; !results_.contains(text) && computing_;
       computed_.wait_for(lock, kStopInterval)) {
    if (options.pool->stop_requested()) return Cancelled();
  }
  if (const auto found = results_.find(text); found != results_.end()) {
    return found->second;
  }
  const bool keeps = named && HasRoomFor(expression, elements);
  if (!keeps) {
    ABSL_ASSIGN_OR_RETURN(Reservation reserved, Reserve(options, bytes));
    unkept.Absorb(std::move(reserved));
  }

  computing_ = true;
  lock.unlock();
  absl::StatusOr<Results> results = Compute(std::move(expression), options);
  lock.lock();
  computing_ = false;
  computed_.notify_all();

  if (results.ok() && keeps) {
    for (Constant& result : *results) {
      result = result.AsWeight();
      weights_.emplace(result.data(), result);  // It earns no room.
    }
    results_[std::move(text)] = *results;
    room_ -= elements;
    bytes_ += bytes;
  }
  return results;
}

bool WeightStore::HasRoomFor(const Graph& expression, int64_t elements) {
  for (const auto& [type, constant] : expression.tensors) {
    if (constant && constant->is_weight() &&
        weights_.emplace(constant->data(), *constant).second) {
      room_ += 2 * kMaxWeightGrowth * type.elements();
    }
  }
  return elements <= room_;
}

}  // namespace tensord
