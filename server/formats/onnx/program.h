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
using Slot = int;
inline constexpr Slot kOmitted = -1;

struct Node;

// The main graph, or a branch of an If.
struct Body {
  std::vector<Node> nodes;  // Each reads only what is defined before it.
  std::vector<Slot> outputs;
};

struct Attribute {
  std::string_view name;  // Points into the table of operators.

  // Numbers are INT64 or FLOAT32. A string is its position among the choices,
  // and an element type is its DType.
  std::variant<Constant, Body> value;
};

// Has all that its operator requires.
struct Node {
  const Operator* op = nullptr;
  std::string context;  // "node 'crop' (Slice): "
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<Attribute> attributes;

  // Null, or kOmitted, if the node has none of that name.
  const Attribute* attribute(std::string_view name) const;
  Slot input(std::string_view name) const;

  bool Has(std::string_view name) const {
    return attribute(name) != nullptr || input(name) != kOmitted;
  }
};

struct Program {
  int opset = 0;
  std::vector<std::optional<Constant>> initializers;  // One for each slot.
  std::vector<Slot> inputs;
  Body main;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_PROGRAM_H_
