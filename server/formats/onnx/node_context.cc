#include "server/formats/onnx/node_context.h"

#include <variant>

#include "server/formats/common/errors.h"

namespace tensord::formats::onnx_format {

Values NodeContext::inputs() const {
  Values values;
  for (const TensorId id : node_.inputs) values.push_back(lowerer_.Read(id));
  return values;
}

Expr NodeContext::operator[](std::string_view name) const {
  if (const Constant* value = constant(name)) {
    return builder().AddWeight(*value);
  }
  const TensorId id = node_.input(name);
  if (id == kOmitted) return Invalid(name, ": is missing");
  return lowerer_.Read(id);
}

absl::StatusOr<Dims> NodeContext::IntsOf(std::string_view name) const {
  if (!Has(name)) return Dims();
  return Ints(name, (*this)[name]);
}

absl::StatusOr<std::vector<double>> NodeContext::RealsOf(
    std::string_view name) const {
  if (!Has(name)) return std::vector<double>();
  return Reals(name, (*this)[name]);
}

int64_t NodeContext::Int(std::string_view name, int64_t otherwise) const {
  const Constant* value = constant(name);
  return value ? std::get<int64_t>((*value)[0]) : otherwise;
}

double NodeContext::Real(std::string_view name, double otherwise) const {
  const Constant* value = constant(name);
  return value ? ToDouble((*value)[0]) : otherwise;
}

std::string_view NodeContext::Text(std::string_view name) const {
  const Constant& text = *constant(name);
  return {reinterpret_cast<const char*>(text.data()),
          static_cast<size_t>(text.type().elements())};
}

absl::StatusOr<Values> NodeContext::Branch(std::string_view name) const {
  return lowerer_.Lower(std::get<Body>(node_.attribute(name)->value));
}

const Constant* NodeContext::constant(std::string_view name) const {
  const NodeAttribute* attribute = node_.attribute(name);
  return attribute ? &std::get<Constant>(attribute->value) : nullptr;
}

}  // namespace tensord::formats::onnx_format
