#include "server/formats/onnx/program.h"

namespace tensord::formats::onnx_format {

const Attribute* Node::attribute(std::string_view name) const {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == name) return &candidate;
  }
  return nullptr;
}

Slot Node::input(std::string_view name) const {
  const std::vector<Parameter> declared = InputsOf(*op);
  for (size_t i = 0; i < declared.size() && i < inputs.size(); ++i) {
    if (declared[i].name == name) return inputs[i];
  }
  return kOmitted;
}

}  // namespace tensord::formats::onnx_format
