#include "server/graph/plan/weight_store.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "base/aligned_memory.h"
#include "base/status.h"
#include "server/graph/ir/alias.h"
#include "server/graph/ir/limits.h"
#include "server/graph/passes/invert.h"
#include "server/graph/passes/weight_expressions.h"

namespace tensord {
namespace {

// How often a planner that waits for another looks whether it should stop.
constexpr std::chrono::milliseconds kStopInterval(50);

// The way back to a smaller weight would take much of what releasing it frees.
constexpr int64_t kSmallestReleased = 8 << 10;

// Rebuilding recurses through the generations that have been released.
constexpr int kReleasedGenerations = 8;

absl::StatusOr<Reservation> Reserve(const PlanOptions& options, int64_t bytes) {
  if (options.budget == nullptr || bytes <= 0) return Reservation();
  return options.budget->Reserve(bytes);
}

// Charges `account` for what it uses on the way, but not for the results.
absl::StatusOr<std::vector<Constant>> Compute(Graph expression,
                                              PlanOptions options,
                                              MemoryAccount* account) {
  int64_t charged = 0;
  const absl::Cleanup refund = [&] { Adjust(account, -charged); };
  for (auto& [type, constant] : expression.tensors) {
    if (!constant) continue;
    if (constant->is_released()) {
      ABSL_RETURN_IF_ERROR(Charge(account, type.bytes()));
      charged += type.bytes();
    }
    constant = constant->Borrow();
  }
  options.weights = nullptr;
  ABSL_ASSIGN_OR_RETURN(const Plan plan,
                        MakePlan(std::move(expression), options));
  // A weight may be larger than the budget, and so may a step on the way to it.
  ABSL_ASSIGN_OR_RETURN(
      const Reservation reserved,
      Reserve(options, plan.workspace_bytes() - 2 * plan.output_bytes()));
  const int64_t unreserved = plan.workspace_bytes() - reserved.bytes();
  ABSL_RETURN_IF_ERROR(Charge(account, unreserved));
  charged += unreserved;
  const auto workspace = AllocateAligned(plan.workspace_bytes());
  std::vector<Constant> results;
  std::vector<std::byte*> outputs;
  for (const TensorType& type : plan.outputs()) {
    results.emplace_back(type, [&](std::byte* at) { outputs.push_back(at); });
  }
  ABSL_RETURN_IF_ERROR(plan.Run({{}, outputs, workspace.get(), *options.pool}));
  return results;
}

// For each value: whether it will still be read once `expressions` are folded.
std::vector<bool> FindLasting(const Graph& graph,
                              absl::Span<const WeightExpression> expressions) {
  std::vector<int> readers = graph.CountReaders();
  for (const WeightExpression& expression : expressions) {
    for (const Node* node : expression) {
      for (const Value input : node->inputs) --readers[input];
    }
  }
  return {readers.begin(), readers.end()};
}

}  // namespace

absl::Status WeightStore::Fold(Graph& graph, const PlanOptions& options) {
  ChargeForRebuilt();
  const std::vector<WeightExpression> expressions =
      FindWeightExpressions(graph);
  // First, so that nothing is released only to be rebuilt for this very plan.
  const std::vector<bool> lasting = FindLasting(graph, expressions);
  for (size_t value = 0; value < lasting.size(); ++value) {
    const std::optional<Constant>& constant = graph.tensors[value].constant;
    if (!constant || !lasting[value]) continue;
    ABSL_RETURN_IF_ERROR(Pin(*constant));
  }

  Reservation unkept;  // The planner reserves these again, in the footprint.
  for (const WeightExpression& expression : expressions) {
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
      if (lasting[root.outputs[i]]) {
        ABSL_RETURN_IF_ERROR(Pin(results[i]));
      }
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

absl::Status WeightStore::Pin(const Constant& constant) {
  if (!constant.is_released()) {
    constant.Pin();
    return absl::OkStatus();
  }
  const int64_t bytes = constant.type().bytes();
  ABSL_RETURN_IF_ERROR(Charge(account_, bytes));
  constant.Pin();
  Adjust(account_, -bytes);  // Several planners may have asked for the room.
  ChargeForRebuilt();
  return absl::OkStatus();
}

absl::StatusOr<WeightStore::Results> WeightStore::Evaluate(
    const Graph& expression, const PlanOptions& options, Reservation& unkept) {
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
  if (keeps) {
    ABSL_RETURN_IF_ERROR(Charge(account_, bytes));
  } else {
    ABSL_ASSIGN_OR_RETURN(Reservation reserved, Reserve(options, bytes));
    unkept.Absorb(std::move(reserved));
  }

  computing_ = true;
  lock.unlock();
  absl::StatusOr<Results> results = Compute(expression, options, account_);
  lock.lock();
  computing_ = false;
  computed_.notify_all();

  if (results.ok() && keeps) {
    Keep(expression, *results, options.backend);
    results_[std::move(text)] = *results;
    room_ -= elements;
    bytes_ += bytes;
  } else if (keeps) {
    Adjust(account_, -bytes);
  }
  return results;
}

bool WeightStore::HasRoomFor(const Graph& expression, int64_t elements) {
  for (const auto& [type, constant] : expression.tensors) {
    if (constant && constant->is_weight() &&
        weights_.emplace(constant->id(), Weight{*constant}).second) {
      room_ += 2 * kMaxWeightGrowth * type.elements();
    }
  }
  return elements <= room_;
}

// Makes weights of the results, and releases the sources that they can replace.
void WeightStore::Keep(const Graph& expression, Results& results,
                       Backend backend) {
  int generation = 0;
  for (Value value = 0; value < std::ssize(expression.tensors); ++value) {
    const auto& [type, source] = expression.tensors[value];
    if (!source || !source->is_weight()) continue;
    const int older = weights_.at(source->id()).generation;
    generation = std::max(generation, older + 1);
    if (type.bytes() < kSmallestReleased || older >= kReleasedGenerations) {
      continue;
    }
    std::optional<Graph> inverse = Invert(expression, value, results[0]);
    if (inverse && source->Release([inverse = *std::move(inverse), backend] {
          return Compute(inverse, {.backend = backend}, nullptr).value()[0];
        })) {
      released_.push_back(*source);
      Adjust(account_, -type.bytes());
    }
  }
  for (Constant& result : results) {
    result = result.AsWeight();
    // It earns no room.
    weights_.emplace(result.id(), Weight{result, generation});
  }
}

// Any reader of a released weight rebuilds it, and does not say so.
void WeightStore::ChargeForRebuilt() {
  const StdLock lock(mutex_);
  std::erase_if(released_, [&](const Constant& weight) {
    if (weight.is_released()) return false;
    Adjust(account_, weight.type().bytes());
    return true;
  });
}

}  // namespace tensord
