#include "server/graph/plan/planner.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "kernels/linear/linear.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/fuse.h"
#include "server/graph/passes/networks.h"
#include "server/graph/passes/simplify.h"
#include "server/graph/passes/tiled.h"
#include "server/graph/passes/workspace_layout.h"
#include "server/graph/plan/weight_store.h"

namespace tensord {
namespace {

using Region = Plan::Place::Region;

// A helper starts about a task late, so with fewer than three it saves less
// than it costs to wake.
constexpr int64_t kMinSplitCost = 3 * kTaskBytes;

// So that a usual plan can be made while the requests that wait for it fill the
// budget. Each worker makes one plan at a time.
constexpr int64_t kUnreservedBytes = 1 << 20;

int64_t TotalBytes(TensorTypes types) {
  int64_t bytes = 0;
  for (const TensorType& type : types) bytes += type.bytes();
  return bytes;
}

}  // namespace

// Takes steps 4 and 5. Aliases make several values share memory; the one that
// owns it is their root.
class Planner {
 public:
  Planner(const Graph& graph, const PlanOptions& options)
      : graph_(graph),
        options_(options),
        kernels_(options.kernels ? *options.kernels : own_kernels_),
        roots_(graph.tensors.size()),
        readers_(graph.tensors.size()),
        places_(graph.tensors.size()) {}

  absl::StatusOr<Plan> Finish(Cut cut) && {
    plan_.inputs_ = graph_.types(graph_.inputs);
    plan_.outputs_ = graph_.types(graph_.outputs);
    plan_.input_bytes_ = TotalBytes(plan_.inputs_);
    plan_.output_bytes_ = TotalBytes(plan_.outputs_);
    plan_.footprint_ = sizeof(Plan) + cut.size() * sizeof(CarriedTensor);
    plan_.cut_ = std::move(cut);
    const std::vector<Node> nodes = NodesToRun();
    for (const Node& node : nodes) {
      for (const Value input : node.inputs) ++readers_[roots_[input]];
    }
    for (const Node& node : nodes) {
      ABSL_RETURN_IF_ERROR(AddStage(node));
    }
    // Fuse() may have been cut short, and then this is not the graph's plan.
    if (options_.pool->stop_requested()) return Cancelled();
    plan_.workspace_bytes_ = workspace_.size();
    return std::move(plan_);
  }

 private:
  // Resolves the aliases and places what lies outside the workspace.
  std::vector<Node> NodesToRun() {
    std::iota(roots_.begin(), roots_.end(), 0);
    std::vector<Node> nodes;
    for (const Node& node : graph_.nodes) {
      if (node.operation.As<AliasSpec>()) {
        roots_[node.outputs[0]] = roots_[node.inputs[0]];
      } else {
        nodes.push_back(node);
      }
    }
    for (Value value = 0; value < std::ssize(graph_.tensors); ++value) {
      if (const auto& constant = graph_.tensors[value].constant) {
        places_[value] = {Region::kConstant, std::ssize(plan_.constants_)};
        constant->Pin();  // Or a run might have to rebuild it.
        plan_.constants_.push_back(*constant);
        plan_.footprint_ += sizeof(Constant);
        if (!constant->is_weight()) {
          plan_.footprint_ += constant->type().bytes();
        }
      }
    }
    for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
      places_[graph_.inputs[i]] = {Region::kInput, i};
    }
    for (int i = 0; i < std::ssize(graph_.outputs); ++i) {
      const Value output = graph_.outputs[i];
      if (places_[roots_[output]].region == Region::kWorkspace) {
        places_[roots_[output]] = {Region::kOutput, i};
        continue;
      }
      // It is an input, a constant or an earlier output, so it takes a copy.
      const Value copy = static_cast<Value>(roots_.size());
      roots_.push_back(copy);
      readers_.push_back(0);
      places_.push_back({Region::kOutput, i});
      nodes.push_back({AliasSpec{graph_.type(output)}, {output}, {copy}});
    }
    return nodes;
  }

  absl::Status AddStage(const Node& node) {
    if (options_.pool->stop_requested()) return Cancelled();
    const std::vector<TensorType> inputs = graph_.types(node.inputs);
    const InferredTypes inferred = *node.operation.InferFor(inputs);
    Plan::Stage stage{.result = inferred.outputs[0],
                      .operation = node.operation.name(),
                      .cost = Cost::Of(inputs, inferred, options_.backend)};
    plan_.footprint_ += sizeof(stage);
    for (const int origin : node.origins) {
      stage.contexts.push_back(graph_.contexts[origin]);
      plan_.footprint_ += sizeof(std::string) + stage.contexts.back().size();
    }
    if (stage.result.elements() > 0) {
      ABSL_RETURN_IF_ERROR(
          ReserveUpTo(SaturatingAdd(plan_.footprint_, inferred.table_bytes)));
      stage.kernel = kernels_.KernelFor(node.operation, inputs,
                                        {options_.backend, options_.threads});
      if (counted_.insert(stage.kernel.get()).second) {
        plan_.footprint_ += Footprint(*stage.kernel);
      }
    }
    plan_.cost_ = SaturatingAdd(plan_.cost_, stage.cost.time);
    stage.splits = stage.cost.time >= kMinSplitCost;
    if (node.operation.As<LinearSpec>() &&
        graph_.tensors[roots_[node.inputs[1]]].constant) {
      stage.weights = {
          reinterpret_cast<const char*>(
              graph_.tensors[roots_[node.inputs[1]]].constant->data()),
          static_cast<size_t>(inputs[1].bytes())};
      plan_.layer_bytes_ += inputs[1].bytes();
      plan_.model_ = options_.weights;
    }
    PlaceTensors(node, stage);
    plan_.stages_.push_back(std::move(stage));
    return absl::OkStatus();
  }

  absl::Status ReserveUpTo(int64_t bytes) {
    const int64_t missing = bytes - kUnreservedBytes - reserved_.bytes();
    if (options_.budget == nullptr || missing <= 0) {
      return absl::OkStatus();
    }
    if (bytes > options_.budget->capacity()) {
      return absl::ResourceExhaustedError(
          absl::StrCat("plan: its kernels' tables take ", bytes,
                       " bytes up to here, over "
                       "the limit of ",
                       options_.budget->capacity(), " (--memory-budget)"));
    }
    ABSL_ASSIGN_OR_RETURN(Reservation more, options_.budget->Reserve(missing));
    reserved_.Absorb(std::move(more));
    return absl::OkStatus();
  }

  void PlaceTensors(const Node& node, Plan::Stage& stage) {
    for (const Value input : node.inputs) {
      stage.inputs.push_back(places_[roots_[input]]);
    }
    for (const Value output : node.outputs) {
      if (places_[output].region == Region::kWorkspace) {
        places_[output].index =
            workspace_.Allocate(graph_.type(output).bytes());
      }
      stage.outputs.push_back(places_[output]);
    }
    const int64_t scratch = stage.kernel ? stage.kernel->scratch_bytes() : 0;
    stage.scratch_offset = workspace_.Allocate(scratch);

    workspace_.Free(stage.scratch_offset, scratch);
    for (const Value input : node.inputs) {
      --readers_[roots_[input]];
      FreeIfUnread(roots_[input]);
    }
    for (const Value output : node.outputs) FreeIfUnread(output);
  }

  void FreeIfUnread(Value root) {
    if (readers_[root] == 0 && places_[root].region == Region::kWorkspace) {
      workspace_.Free(places_[root].index, graph_.type(root).bytes());
    }
  }

  const Graph& graph_;
  const PlanOptions& options_;
  KernelCache own_kernels_;
  KernelCache& kernels_;
  Reservation reserved_;
  Plan plan_;
  absl::flat_hash_set<const Kernel*> counted_;  // In the footprint.
  std::vector<Value> roots_;
  std::vector<int> readers_;  // Of a root, by stages still to be added.
  std::vector<Plan::Place> places_;
  WorkspaceLayout workspace_;
};

absl::StatusOr<Plan> MakePlan(Graph graph, const PlanOptions& options) {
  Cut cut = std::move(graph.cut);
  if (options.backend != Backend::kReference) {
    graph = PrepareNetwork(Simplify(std::move(graph)));
    if (options.weights != nullptr) {
      ABSL_RETURN_IF_ERROR(options.weights->Fold(graph, options));
    }
    graph = Fuse(std::move(graph), {.pool = options.pool});
  }
  return Planner(graph, options).Finish(std::move(cut));
}

}  // namespace tensord
