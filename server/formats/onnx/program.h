// An ONNX graph once it has been checked: names are resolved, and nothing of
// Protobuf is left.

#ifndef TENSORD_SERVER_FORMATS_ONNX_PROGRAM_H_
#define TENSORD_SERVER_FORMATS_ONNX_PROGRAM_H_

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "server/formats/onnx/operators.h"
#include "server/graph/ir/constant.h"

namespace tensord::formats::onnx_format {

// A named tensor, numbered through the whole model.
using TensorId = int;
inline constexpr TensorId kOmitted = -1;

struct ProgramNode;

// The main graph, or a branch of an If.
struct Body {
  std::vector<ProgramNode> nodes;  // Each reads only what is defined before it.
  std::vector<TensorId> outputs;
};

struct NodeAttribute {
  std::string_view name;  // Points into the table of operators.

  // Numbers are INT64 or FLOAT32. A string is its position among the choices,
  // or else UINT8, and an element type is its DType.
  std::variant<Constant, Body> value;
};

// Has all that its operator requires.
struct ProgramNode {
  const OpSchema* op = nullptr;
  std::string label;  // "node 'crop' (Slice): "
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<NodeAttribute> attributes;

  // Null, or kOmitted, if the node has none of that name.
  const NodeAttribute* attribute(std::string_view name) const;
  TensorId input(std::string_view name) const;

  bool Has(std::string_view name) const {
    return attribute(name) != nullptr || input(name) != kOmitted;
  }
};

struct Program {
  int opset = 0;
  std::vector<std::optional<Constant>> initializers;  // One for each tensor.
  std::vector<TensorId> inputs;
  Body main;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_PROGRAM_H_
