#include "server/formats/onnx/call.h"

#include <type_traits>

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"

namespace tensord::formats::onnx_format {
namespace {

absl::StatusOr<Values> AsValues(const Expr& result) {
  return Collect({result});
}
absl::StatusOr<Values> AsValues(absl::StatusOr<Values> results) {
  return results;
}

}  // namespace

Frame::Frame(const Program& program,
             absl::Span<const std::optional<Value>> inputs,
             GraphBuilder& builder)
    : program_(program),
      builder_(builder),
      values_(program.initializers.size()) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    values_[program.inputs[i]] = inputs[i];
  }
}

absl::StatusOr<Values> Frame::Lower(const Body& body) {
  for (const Node& node : body.nodes) {
    ABSL_RETURN_IF_ERROR(Lower(node)).SetPrepend() << node.context;
  }
  Values outputs;
  for (const Slot slot : body.outputs) outputs.push_back(Read(slot));
  return outputs;
}

absl::Status Frame::Lower(const Node& node) {
  builder_.set_context(node.context);
  const Call call(node, *this);
  ABSL_ASSIGN_OR_RETURN(
      const Values results,
      std::visit([&](auto lower) { return AsValues(lower(call)); },
                 node.op->lower));
  ABSL_RETURN_IF_ERROR(
      CheckLength("outputs", node.outputs.size(), results.size()));
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.outputs[i] != kOmitted) values_[node.outputs[i]] = results[i];
  }
  return absl::OkStatus();
}

Value Frame::Read(Slot slot) {
  if (!values_[slot]) {
    values_[slot] = builder_.AddWeight(*program_.initializers[slot]);
  }
  return *values_[slot];
}

Values Call::inputs() const {
  Values values;
  for (const Slot slot : node_.inputs) values.push_back(frame_.Read(slot));
  return values;
}

Expr Call::operator[](std::string_view name) const {
  if (const Constant* value = constant(name)) {
    return builder().AddWeight(*value);
  }
  const Slot slot = node_.input(name);
  if (slot == kOmitted) return Invalid(name, ": is missing");
  return frame_.Read(slot);
}

absl::StatusOr<Dims> Call::IntsOf(std::string_view name) const {
  if (!Has(name)) return Dims();
  return Ints(name, (*this)[name]);
}

absl::StatusOr<std::vector<double>> Call::RealsOf(std::string_view name) const {
  if (!Has(name)) return std::vector<double>();
  return Reals(name, (*this)[name]);
}

int64_t Call::Int(std::string_view name, int64_t otherwise) const {
  const Constant* value = constant(name);
  return value ? std::get<int64_t>((*value)[0]) : otherwise;
}

double Call::Real(std::string_view name, double otherwise) const {
  const Constant* value = constant(name);
  return value ? ToDouble((*value)[0]) : otherwise;
}

absl::StatusOr<Values> Call::Branch(std::string_view name) const {
  return frame_.Lower(std::get<Body>(node_.attribute(name)->value));
}

const Constant* Call::constant(std::string_view name) const {
  const Attribute* attribute = node_.attribute(name);
  return attribute ? &std::get<Constant>(attribute->value) : nullptr;
}

}  // namespace tensord::formats::onnx_format
