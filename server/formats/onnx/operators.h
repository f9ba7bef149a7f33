// The table of ONNX operators.

#ifndef TENSORD_SERVER_FORMATS_ONNX_OPERATORS_H_
#define TENSORD_SERVER_FORMATS_ONNX_OPERATORS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "server/formats/common/emitter.h"

namespace tensord::formats::onnx_format {

class NodeContext;

inline constexpr int kNewestOpset = 29;

// One form of an operator. It holds from opset `since` until the next row of
// the same name takes over.
struct OpSchema {
  static constexpr int kAnyNumber = kMaxListLength;

  std::string_view name;
  int since;
  std::variant<Expr (*)(const NodeContext&),
               absl::StatusOr<Values> (*)(const NodeContext&)>
      lower;

  // Their names. "axes?" may be left out, and "inputs+" is one or more.
  std::string_view inputs;

  // Each is NAME:TYPE, or NAME!TYPE if it is required. The type is int, ints,
  // float, floats, string, dtype, tensor or graph, or the supported strings
  // with the default first: "DCR|CRD". An attribute stands in for the input of
  // its name, since later opsets turned many of the one into the other.
  std::string_view attributes = "";

  int max_outputs = 1;
};

// Binds a lowering's further arguments, for a row of the table.
template <auto kLower, auto... kArguments>
auto With(const NodeContext& context) {
  return kLower(context, kArguments...);
}

// The table's parts, each in the file that lowers its operators.
absl::Span<const OpSchema> FamilyOperators();
absl::Span<const OpSchema> NormOperators();
absl::Span<const OpSchema> MovementOperators();
absl::Span<const OpSchema> ArithmeticOperators();
absl::Span<const OpSchema> ActivationOperators();
absl::Span<const OpSchema> SelectionOperators();
absl::Span<const OpSchema> ResizeOperators();
absl::Span<const OpSchema> SignalOperators();
absl::Span<const OpSchema> ConvTransposeOperators();
absl::Span<const OpSchema> ProductOperators();
absl::Span<const OpSchema> IndexingOperators();
absl::Span<const OpSchema> AttentionOperators();
absl::Span<const OpSchema> EncoderOperators();
absl::Span<const OpSchema> QuantizeOperators();
absl::Span<const OpSchema> QLinearOperators();
absl::Span<const OpSchema> QuantizedProductOperators();

// All of them.
const std::vector<const OpSchema*>& Operators();

// Null if there is no row for that opset.
const OpSchema* FindOperator(std::string_view name, int64_t opset);

// Tools keep notes of their own in attributes such as "__origin".
inline bool IsToolAttribute(std::string_view name) {
  return name.starts_with("__");
}

// An entry of OpSchema::inputs or OpSchema::attributes.
struct FormalParameter {
  std::string_view name;
  std::string_view type;
  bool required = false;
  bool variadic = false;

  bool is_choice() const { return type.find('|') != std::string_view::npos; }

  // The position of `text` among the strings of `type`.
  std::optional<int> FindChoice(std::string_view text) const;
};

std::vector<FormalParameter> DeclaredInputs(const OpSchema& op);
std::vector<FormalParameter> DeclaredAttributes(const OpSchema& op);
std::optional<FormalParameter> FindAttribute(const OpSchema& op,
                                             std::string_view name);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_OPERATORS_H_
