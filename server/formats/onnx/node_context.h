// What the function that lowers an operator works with.

#ifndef TENSORD_SERVER_FORMATS_ONNX_NODE_CONTEXT_H_
#define TENSORD_SERVER_FORMATS_ONNX_NODE_CONTEXT_H_

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "server/formats/common/emitter.h"
#include "server/formats/onnx/lower.h"
#include "server/formats/onnx/program.h"

namespace tensord::formats::onnx_format {

// One node, as its lowering sees it. Names are those of the operator's row.
class NodeContext : public Emitter {
 public:
  NodeContext(const ProgramNode& node, ProgramLowerer& lowerer)
      : Emitter(lowerer.builder()), node_(node), lowerer_(lowerer) {}

  const ProgramNode& node() const { return node_; }
  int opset() const { return lowerer_.program().opset; }
  bool Has(std::string_view name) const { return node_.Has(name); }

  // For inputs that are required, by position.
  Value input(int index = 0) const {
    return lowerer_.Read(node_.inputs[index]);
  }
  TensorType type(int index = 0) const { return builder().type(input(index)); }
  Values inputs() const;

  // The attribute or input of that name.
  Expr operator[](std::string_view name) const;

  // Its elements, or none if it is left out.
  absl::StatusOr<Dims> IntsOf(std::string_view name) const;
  absl::StatusOr<std::vector<double>> RealsOf(std::string_view name) const;

  // Attributes of the types int, float and dtype.
  int64_t Int(std::string_view name, int64_t otherwise = 0) const;
  double Real(std::string_view name, double otherwise) const;
  DType DTypeOf(std::string_view name, DType otherwise) const {
    return static_cast<DType>(Int(name, static_cast<int64_t>(otherwise)));
  }
  bool Flag(std::string_view name, bool otherwise = false) const {
    return Int(name, otherwise) != 0;
  }

  // A required attribute of the type string.
  std::string_view Text(std::string_view name) const;

  // What a string attribute means, given a meaning for each of its choices.
  template <typename T>
  T Choice(std::string_view name, std::initializer_list<T> meanings) const {
    return meanings.begin()[Int(name)];
  }

  // The attribute "axis", counted from the first axis of the first input.
  absl::StatusOr<int> Axis(int64_t otherwise) const {
    return ResolveAxis("axis", Int("axis", otherwise), type().rank());
  }

  // Lowers a required attribute of the type graph.
  absl::StatusOr<Values> Branch(std::string_view name) const;

 private:
  const Constant* constant(std::string_view name) const;

  const ProgramNode& node_;
  ProgramLowerer& lowerer_;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_NODE_CONTEXT_H_
