#include "server/formats/onnx/operators.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensord::formats::onnx_format {
namespace {

std::vector<std::string_view> Entries(std::string_view list, char separator) {
  return absl::StrSplit(list, separator, absl::SkipEmpty());
}

}  // namespace

const std::vector<const OpSchema*>& Operators() {
  static const absl::NoDestructor<std::vector<const OpSchema*>> kAll([] {
    std::vector<const OpSchema*> all;
    for (const auto part : {
             FamilyOperators(),
             NormOperators(),
             MovementOperators(),
             ArithmeticOperators(),
             ActivationOperators(),
             SelectionOperators(),
             ResizeOperators(),
             SignalOperators(),
             ConvTransposeOperators(),
             ProductOperators(),
             IndexingOperators(),
             AttentionOperators(),
             EncoderOperators(),
             QuantizeOperators(),
             QLinearOperators(),
             QuantizedProductOperators(),
         }) {
      for (const OpSchema& op : part) all.push_back(&op);
    }
    return all;
  }());
  return *kAll;
}

const OpSchema* FindOperator(std::string_view name, int64_t opset) {
  const OpSchema* found = nullptr;
  for (const OpSchema* op : Operators()) {
    if (op->name == name && op->since <= opset) found = op;
  }
  return found;
}

std::optional<int> FormalParameter::FindChoice(std::string_view text) const {
  int position = 0;
  for (const std::string_view choice : Entries(type, '|')) {
    if (choice == text) return position;
    ++position;
  }
  return std::nullopt;
}

std::vector<FormalParameter> DeclaredInputs(const OpSchema& op) {
  std::vector<FormalParameter> inputs;
  for (std::string_view entry : Entries(op.inputs, ' ')) {
    const bool optional = absl::ConsumeSuffix(&entry, "?");
    const bool variadic = absl::ConsumeSuffix(&entry, "+");
    inputs.push_back({entry, "tensor", !optional, variadic});
  }
  return inputs;
}

std::vector<FormalParameter> DeclaredAttributes(const OpSchema& op) {
  std::vector<FormalParameter> attributes;
  for (const std::string_view entry : Entries(op.attributes, ' ')) {
    const size_t mark = entry.find_first_of(":!");
    attributes.push_back(
        {entry.substr(0, mark), entry.substr(mark + 1), entry[mark] == '!'});
  }
  return attributes;
}

std::optional<FormalParameter> FindAttribute(const OpSchema& op,
                                             std::string_view name) {
  for (const FormalParameter& attribute : DeclaredAttributes(op)) {
    if (attribute.name == name) return attribute;
  }
  return std::nullopt;
}

}  // namespace tensord::formats::onnx_format
