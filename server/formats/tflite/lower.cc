#include "server/formats/tflite/lower.h"

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/formats/tflite/op_context.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

absl::StatusOr<Values> AsValues(const Expr& x) { return Collect({x}); }
absl::StatusOr<Values> AsValues(absl::StatusOr<Values> all) { return all; }

absl::StatusOr<Values> LowerOperator(const OpRegistration& op,
                                     const OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      Values results,
      std::visit([&](auto lower) { return AsValues(lower(context)); },
                 op.lower));
  ABSL_RETURN_IF_ERROR(
      CheckLength("outputs", context.num_outputs(), results.size()));
  for (int i = 0; i < std::ssize(results); ++i) {
    ABSL_ASSIGN_OR_RETURN(results[i], context.ToOutputType(results[i], i));
  }
  return results;
}

// Holds the values of a subgraph's tensors, during one build.
class SubgraphLowerer {
 public:
  SubgraphLowerer(const Subgraph& subgraph, GraphBuilder& builder)
      : subgraph_(subgraph),
        builder_(builder),
        values_(subgraph.tensors.size(), kOmitted) {}

  void Write(int64_t index, Value value) { values_[index] = value; }

  Values Read(const Dims& indices) {
    Values values;
    for (const int64_t index : indices) {
      values.push_back(index == kOmitted ? kOmitted : Read(index));
    }
    return values;
  }

  absl::Status Lower(const SubgraphNode& node) {
    ABSL_ASSIGN_OR_RETURN(
        const Values results,
        LowerNode(subgraph_, node, Read(node.inputs), builder_));
    for (size_t i = 0; i < results.size(); ++i)
      Write(node.outputs[i], results[i]);
    return absl::OkStatus();
  }

 private:
  Value Read(int64_t index) {
    const std::optional<Constant>& constant = subgraph_.tensors[index].constant;
    if (constant && values_[index] == kOmitted) {
      values_[index] = builder_.AddWeight(*constant);
    }
    return values_[index];
  }

  const Subgraph& subgraph_;
  GraphBuilder& builder_;
  std::vector<Value> values_;
};

}  // namespace

absl::StatusOr<Values> Lower(const Subgraph& subgraph,
                             absl::Span<const std::optional<Value>> inputs,
                             GraphBuilder& builder) {
  SubgraphLowerer lowerer(subgraph, builder);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t index = subgraph.inputs[i];
    ABSL_ASSIGN_OR_RETURN(
        const Value value,
        builder.SetQuantization(inputs[i].value(),
                                subgraph.tensors[index].quantization));
    lowerer.Write(index, value);
  }
  for (const SubgraphNode& node : subgraph.nodes) {
    ABSL_RETURN_IF_ERROR(lowerer.Lower(node));
  }
  return lowerer.Read(subgraph.outputs);
}

absl::StatusOr<Values> LowerNode(const Subgraph& subgraph,
                                 const SubgraphNode& node, Values inputs,
                                 GraphBuilder& builder) {
  builder.set_context(node.label);
  const OpContext context(subgraph, node, std::move(inputs), builder);
  ABSL_ASSIGN_OR_RETURN(Values results, LowerOperator(*node.op, context),
                        _.SetPrepend() << node.label);
  return results;
}

}  // namespace tensord::formats::tflite_format
