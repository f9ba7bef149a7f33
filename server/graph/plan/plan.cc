#include "server/graph/plan/plan.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "server/graph/ir/alias.h"
#include "server/graph/passes/fuse.h"
#include "server/graph/passes/tiled.h"
#include "server/graph/passes/workspace_layout.h"

namespace tensord {
namespace {

using Region = Plan::Place::Region;

// A helper starts about a task late, so with fewer than three it saves less
// than it costs to wake.
constexpr int64_t kMinSplitCost = 3 * kTaskBytes;

int64_t TotalBytes(TensorTypes types) {
  int64_t bytes = 0;
  for (const TensorType& type : types) bytes += type.bytes();
  return bytes;
}

}  // namespace

// Fills in a Plan. Aliases make several values share memory; the one that owns
// it is their root.
class Planner {
 public:
  Planner(const Graph& graph, const KernelOptions& options, Plan& plan)
      : graph_(graph),
        options_(options),
        plan_(plan),
        roots_(graph.tensors.size()),
        readers_(graph.tensors.size()),
        places_(graph.tensors.size()) {}

  void Fill() {
    const std::vector<Node> nodes = NodesToRun();
    for (const Node& node : nodes) {
      for (const Value input : node.inputs) ++readers_[roots_[input]];
    }
    for (const Node& node : nodes) AddStage(node);
    plan_.workspace_bytes_ = workspace_.size();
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
        plan_.constants_.push_back(*constant);
        plan_.footprint_ += constant->type().bytes();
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

  void AddStage(const Node& node) {
    const std::vector<TensorType> inputs = graph_.types(node.inputs);
    const InferredTypes inferred = *node.operation.InferFor(inputs);
    Plan::Stage stage{.result = inferred.outputs[0], .context = node.context};
    if (stage.result.elements() > 0) {
      stage.kernel = node.operation.KernelFor(inputs, options_);
      plan_.footprint_ += Footprint(*stage.kernel);
    }
    plan_.footprint_ += sizeof(stage) + stage.context.size();
    const int64_t cost = std::max(
        TotalBytes(inputs) + TotalBytes(inferred.outputs), inferred.work);
    plan_.cost_ += cost;
    stage.splits = cost >= kMinSplitCost;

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
    plan_.stages_.push_back(std::move(stage));
  }

  void FreeIfUnread(Value root) {
    if (readers_[root] == 0 && places_[root].region == Region::kWorkspace) {
      workspace_.Free(places_[root].index, graph_.type(root).bytes());
    }
  }

  const Graph& graph_;
  const KernelOptions& options_;
  Plan& plan_;
  std::vector<Value> roots_;
  std::vector<int> readers_;  // Of a root, by stages still to be added.
  std::vector<Plan::Place> places_;
  WorkspaceLayout workspace_;
};

Plan::Plan(const Graph& graph, const KernelOptions& options)
    : inputs_(graph.types(graph.inputs)),
      outputs_(graph.types(graph.outputs)),
      input_bytes_(TotalBytes(inputs_)),
      output_bytes_(TotalBytes(outputs_)),
      footprint_(sizeof(Plan)) {
  const bool fuses = options.backend != Backend::kReference;
  Planner(fuses ? Fuse(graph) : graph, options, *this).Fill();
}

absl::Status Plan::Run(const KernelArgs& args) const {
  const auto writable = [&](Place place) {
    return place.region == Region::kOutput ? args.outputs[place.index]
                                           : args.scratch + place.index;
  };
  const auto readable = [&](Place place) -> const std::byte* {
    if (place.region == Region::kInput) return args.inputs[place.index];
    if (place.region == Region::kConstant) {
      return constants_[place.index].data();
    }
    return writable(place);
  };
  for (const Stage& stage : stages_) {
    if (stage.kernel == nullptr) continue;
    absl::InlinedVector<const std::byte*, 8> inputs;
    absl::InlinedVector<std::byte*, 2> outputs;
    for (const Place place : stage.inputs) inputs.push_back(readable(place));
    for (const Place place : stage.outputs) outputs.push_back(writable(place));
    const KernelArgs stage_args{inputs, outputs,
                                args.scratch + stage.scratch_offset,
                                stage.splits ? args.pool : SerialPool()};
    ABSL_RETURN_IF_ERROR(stage.kernel->Check(stage_args)).SetPrepend()
        << stage.context;
    stage.kernel->Run(stage_args);
  }
  return absl::OkStatus();
}

}  // namespace tensord
