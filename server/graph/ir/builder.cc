#include "server/graph/ir/builder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/graph/ir/alias.h"
#include "server/graph/ir/awaited.h"

namespace tensord {
namespace {

// Runs the reference kernel of a node whose inputs are all constant.
absl::StatusOr<std::vector<Constant>> RunNow(const Graph& graph,
                                             const Node& node) {
  if (const auto* alias = node.operation.As<AliasSpec>()) {
    return std::vector{graph.tensors[node.inputs[0]].constant->As(alias->type)};
  }
  std::vector<const std::byte*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    inputs.push_back(graph.tensors[input].constant->data());
  }
  std::vector<Constant> results;
  std::vector<std::byte*> outputs;
  for (const Value output : node.outputs) {
    results.emplace_back(graph.type(output),
                         [&](std::byte* at) { outputs.push_back(at); });
  }
  if (results[0].type().elements() == 0) return results;

  const KernelPtr kernel =
      node.operation.KernelFor(graph.types(node.inputs), {Backend::kReference});
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::vector<Line> scratch(CeilDiv(kernel->scratch_bytes(), sizeof(Line)));
  const KernelArgs args{inputs, outputs,
                        reinterpret_cast<std::byte*>(scratch.data()),
                        SerialPool()};
  ABSL_RETURN_IF_ERROR(kernel->Check(args));
  kernel->Run(args);
  return results;
}

}  // namespace

absl::StatusOr<Value> GraphBuilder::AddInput(TensorType type,
                                             ReadElements read) {
  ABSL_RETURN_IF_ERROR(CheckTensor(type));
  const Value value = graph_.AddTensor(std::move(type));
  inputs_[value] = {static_cast<int>(graph_.inputs.size()), std::move(read)};
  graph_.inputs.push_back(value);
  variables_.insert(value);
  return value;
}

Value GraphBuilder::AddConstant(Constant constant) {
  const Value value = graph_.AddConstant(std::move(constant));
  if (context_varies_) variables_.insert(value);
  return value;
}

Value GraphBuilder::AddWeight(const Constant& constant) {
  largest_weight_ = std::max(largest_weight_, constant.type().elements());
  return graph_.AddConstant(constant.AsWeight());
}

absl::StatusOr<Values> GraphBuilder::AddMultiple(Operation operation,
                                                 Values inputs) {
  const int index = static_cast<int>(graph_.nodes.size());
  if (index == kMaxNodes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("graph: over the limit of ", kMaxNodes, " operations"));
  }
  const std::vector<TensorType> types = graph_.types(inputs);
  ABSL_ASSIGN_OR_RETURN(InferredTypes inferred, operation.InferFor(types));
  const bool variable =
      context_varies_ || std::ranges::any_of(inputs, [&](Value input) {
        return variables_.contains(input);
      });
  for (const TensorType& type : inferred.outputs) {
    // The limit is on what a request makes, and not on a weight in another
    // form.
    const bool exempt = !variable && type.elements() <= largest_weight_;
    ABSL_RETURN_IF_ERROR(exempt ? Validate(type) : CheckTensor(type))
            .SetPrepend()
        << "result.";
  }
  const auto work_with = [&](Backend backend) {
    return operation.As<AliasSpec>() ? 0
                                     : Cost::Of(types, inferred, backend).work;
  };
  const int64_t folding_work = work_with(Backend::kReference);
  work_ = SaturatingAdd(work_, work_with(Backend::kAuto));
  if (work_ > limits_.max_work) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "work: ", work_, " units up to here are over the limit of ",
        limits_.max_work, " for a request (--max-work)"));
  }

  Values outputs;
  for (TensorType& type : inferred.outputs) {
    outputs.push_back(graph_.AddTensor(std::move(type)));
    producers_[outputs.back()] = index;
    if (variable) variables_.insert(outputs.back());
  }
  Node& node = graph_.nodes.emplace_back(
      Node{std::move(operation), std::move(inputs), outputs});
  node.varies = variable;
  if (!graph_.contexts.empty()) {
    node.origins = {static_cast<int>(graph_.contexts.size() - 1)};
  }
  node_work_.push_back(folding_work);
  if (CanFold(index) && (folding_work == 0 || !ReadsLargeWeight(node))) {
    ABSL_RETURN_IF_ERROR(Fold(index));
  }
  return outputs;
}

absl::StatusOr<Value> GraphBuilder::Add(Operation operation, Values inputs) {
  ABSL_ASSIGN_OR_RETURN(const Values outputs,
                        AddMultiple(std::move(operation), std::move(inputs)));
  return outputs[0];
}

absl::StatusOr<Value> GraphBuilder::Reshape(Value value, Dims shape) {
  TensorType reshaped = type(value);
  if (reshaped.shape == shape) return value;
  reshaped.shape = std::move(shape);
  return Add(AliasSpec{std::move(reshaped)}, {value});
}

absl::StatusOr<Value> GraphBuilder::SetQuantization(
    Value value, std::optional<Quantization> quantization) {
  TensorType labelled = type(value);
  if (labelled.quantization == quantization) return value;
  labelled.quantization = quantization;
  return Add(AliasSpec{std::move(labelled)}, {value});
}

absl::StatusOr<Constant> GraphBuilder::Evaluate(Value value) {
  context_varies_ |= variables_.contains(value);
  // A loop, since a chain of nodes can be deeper than the stack.
  std::set<Value> inputs;
  std::set<int> nodes;
  for (std::vector<Value> wanted = {value}; !wanted.empty();) {
    const Value next = wanted.back();
    wanted.pop_back();
    if (graph_.tensors[next].constant) continue;
    if (inputs_.contains(next)) {
      inputs.insert(next);
    } else if (const int node = producers_.at(next);
               nodes.insert(node).second) {
      const Values& operands = graph_.nodes[node].inputs;
      wanted.insert(wanted.end(), operands.begin(), operands.end());
    }
  }
  if (absl::Status status = CheckEvaluable(inputs, nodes); !status.ok()) {
    if (graph_.type(value).bytes() > kMaxShapeInputBytes) return status;
    return Awaiting(value, std::move(status));
  }
  for (const Value input : inputs) {
    ABSL_RETURN_IF_ERROR(ReadShapeInput(input));
  }
  for (const int node : nodes) {
    ABSL_RETURN_IF_ERROR(Fold(node));
  }
  return *graph_.tensors[value].constant;
}

Graph GraphBuilder::Finish(Values outputs) && {
  graph_.outputs = std::move(outputs);
  graph_.Prune();
  return std::move(graph_);
}

absl::Status GraphBuilder::CheckTensor(const TensorType& type) const {
  ABSL_RETURN_IF_ERROR(Validate(type));
  if (type.bytes() <= limits_.max_tensor_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("shape: ", ToString(type), " takes ", type.bytes(),
                   " bytes, over the limit of ", limits_.max_tensor_bytes,
                   " (--max-tensor-size)"));
}

absl::Status GraphBuilder::CheckEvaluable(const std::set<Value>& inputs,
                                          const std::set<int>& nodes) const {
  for (const Value input : inputs) {
    if (inputs_.at(input).read == nullptr) {
      return absl::FailedPreconditionError(
          "value: it depends on an input whose elements are not given");
    }
    if (graph_.type(input).bytes() > kMaxShapeInputBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "value: it decides a shape, but depends on the elements of the "
          "input ",
          ToString(graph_.type(input)), "; such an input may have at most ",
          kMaxShapeInputBytes, " bytes"));
    }
  }
  const auto large = [&](Value value) {
    return graph_.type(value).bytes() > kMaxFoldedBytes;
  };
  int64_t work = folded_work_;
  for (const int node : nodes) {
    if (node_work_[node] == 0) continue;
    work = SaturatingAdd(work, node_work_[node]);
    if (work > kMaxFoldedWork ||
        std::ranges::any_of(graph_.nodes[node].outputs, large)) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "value: it decides a shape, but computing it takes over ",
          kMaxFoldedBytes, " bytes in a tensor or ", kMaxFoldedWork,
          " units of work"));
    }
  }
  return absl::OkStatus();
}

absl::Status GraphBuilder::ReadShapeInput(Value value) {
  const Input& input = inputs_.at(value);
  Graph::Tensor& tensor = graph_.tensors[value];
  absl::Status read;
  Constant constant(tensor.type, [&](std::byte* at) { read = input.read(at); });
  ABSL_RETURN_IF_ERROR(read);
  tensor.constant = std::move(constant);
  shape_inputs_.push_back(input.position);
  return absl::OkStatus();
}

bool GraphBuilder::ReadsLargeWeight(const Node& node) const {
  return std::ranges::any_of(node.inputs, [&](Value input) {
    const std::optional<Constant>& constant = graph_.tensors[input].constant;
    return constant && constant->is_weight() &&
           constant->type().bytes() > kMaxShapeInputBytes;
  });
}

bool GraphBuilder::CanFold(int node) const {
  const Node& candidate = graph_.nodes[node];
  const auto known = [&](Value value) {
    return graph_.tensors[value].constant.has_value();
  };
  const auto small = [&](Value value) {
    return graph_.type(value).bytes() <= kMaxFoldedBytes;
  };
  if (!std::ranges::all_of(candidate.inputs, known)) return false;
  return node_work_[node] == 0 ||
         (std::ranges::all_of(candidate.outputs, small) &&
          node_work_[node] <= kMaxFoldedWork - folded_work_);
}

absl::Status GraphBuilder::Fold(int node) {
  const Node& folded = graph_.nodes[node];
  ABSL_ASSIGN_OR_RETURN(std::vector<Constant> results, RunNow(graph_, folded));
  for (size_t i = 0; i < results.size(); ++i) {
    graph_.tensors[folded.outputs[i]].constant = std::move(results[i]);
  }
  folded_work_ += node_work_[node];
  return absl::OkStatus();
}

}  // namespace tensord
