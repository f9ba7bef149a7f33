#include "server/formats/onnx/lower.h"

#include <variant>

#include "absl/status/status_macros.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

absl::StatusOr<Values> AsValues(const Expr& result) {
  return Collect({result});
}
absl::StatusOr<Values> AsValues(absl::StatusOr<Values> results) {
  return results;
}

}  // namespace

Value ProgramLowerer::Read(TensorId id) {
  const auto [entry, is_new] = values_.try_emplace(id);
  if (is_new) {
    entry->second = builder_.AddWeight(program_.initializers[id].value());
  }
  return entry->second;
}

absl::StatusOr<Values> ProgramLowerer::Lower(const Body& body) {
  for (const ProgramNode& node : body.nodes) {
    ABSL_RETURN_IF_ERROR(Lower(node).status());
  }
  Values outputs;
  for (const TensorId id : body.outputs) outputs.push_back(Read(id));
  return outputs;
}

absl::StatusOr<Values> ProgramLowerer::Lower(const ProgramNode& node) {
  builder_.set_context(node.label);
  const NodeContext context(node, *this);
  ABSL_ASSIGN_OR_RETURN(
      Values results,
      std::visit([&](auto lower) { return AsValues(lower(context)); },
                 node.op->lower),
      _.SetPrepend() << node.label);
  ABSL_RETURN_IF_ERROR(
      CheckLength("outputs", node.outputs.size(), results.size()))
          .SetPrepend()
      << node.label;
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.outputs[i] != kOmitted) Write(node.outputs[i], results[i]);
  }
  return results;
}

}  // namespace tensord::formats::onnx_format
