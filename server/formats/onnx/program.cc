#include "server/formats/onnx/program.h"

namespace tensord::formats::onnx_format {

const NodeAttribute* ProgramNode::attribute(std::string_view name) const {
  for (const NodeAttribute& candidate : attributes) {
    if (candidate.name == name) return &candidate;
  }
  return nullptr;
}

TensorId ProgramNode::input(std::string_view name) const {
  const std::vector<FormalParameter> declared = DeclaredInputs(*op);
  for (size_t i = 0; i < declared.size() && i < inputs.size(); ++i) {
    if (declared[i].name == name) return inputs[i];
  }
  return kOmitted;
}

}  // namespace tensord::formats::onnx_format
