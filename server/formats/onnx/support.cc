#include "server/formats/onnx/support.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "server/formats/common/errors.h"
#include "server/formats/onnx/operators.h"
#include "server/formats/onnx/tensors.h"

namespace tensord::formats::onnx_format {
namespace {

bool IsStandard(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

absl::StatusOr<int64_t> Opset(const onnx::ModelProto& model) {
  std::optional<int64_t> highest;  // Of several imports, that one binds.
  for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
    if (!IsStandard(set.domain())) continue;
    highest = std::max(set.version(), highest.value_or(set.version()));
  }
  if (highest && *highest < 1)
    return Invalid("opset: ", *highest, " is below 1");
  if (highest) return *highest;
  // Opsets came with the third version of the format.
  const bool early = model.ir_version() == 1 || model.ir_version() == 2;
  if (early || !model.opset_import().empty()) return 1;
  return Invalid("the model names no opset; the file may be truncated");
}

class SupportChecker {
 public:
  explicit SupportChecker(int64_t opset) : opset_(opset) {
    if (opset > kNewestOpset) {
      missing_.Add(
          absl::StrCat("opset ", opset, " (the newest is ", kNewestOpset, ")"));
    }
  }

  absl::Status status() const { return missing_.status(); }

  // That domain has had one version, so its rows hold from any opset on.
  void Visit(const onnx::OperatorSetIdProto& set) {
    if (set.domain() == "com.microsoft") microsoft_opset_ = set.version();
  }

  void Visit(const onnx::GraphProto& graph) {
    for (const auto& input : graph.input()) Visit(input.type());
    for (const auto& output : graph.output()) Visit(output.type());
    for (const auto& tensor : graph.initializer()) {
      VisitType(tensor.data_type());
    }
    if (!graph.sparse_initializer().empty()) missing_.Add("sparse tensors");
    for (const onnx::NodeProto& node : graph.node()) {
      const OpSchema* op = Find(node);
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (IsToolAttribute(attribute.name())) continue;
        if (op != nullptr) Visit(*op, attribute);
        if (attribute.has_g()) Visit(attribute.g());
      }
    }
  }

 private:
  const OpSchema* Find(const onnx::NodeProto& node) {
    const std::string name = OperatorName(node);
    const OpSchema* op = FindOperator(name, opset_);
    if (node.domain() == "com.microsoft" && microsoft_opset_ > 1) {
      missing_.Add(absl::StrCat(name, " in opset ", microsoft_opset_));
      return nullptr;
    }
    if (op != nullptr) return op;
    if (FindOperator(name, kNewestOpset) != nullptr) {
      missing_.Add(absl::StrCat(name, " in opset ", opset_));
    } else {
      missing_.Add(name.empty() ? "a node without an operator" : name);
    }
    return nullptr;
  }

  void Visit(const OpSchema& op, const onnx::AttributeProto& attribute) {
    const std::optional<FormalParameter> known =
        FindAttribute(op, attribute.name());
    if (!known) {
      missing_.Add(
          absl::StrCat(op.name, " with ", Printable(attribute.name())));
    } else if (known->type == "dtype") {
      VisitType(attribute.i());
    } else if (known->type == "tensor") {
      VisitType(attribute.t().data_type());
    } else if (known->is_choice() && attribute.has_s() &&
               !known->FindChoice(attribute.s())) {
      missing_.Add(absl::StrCat(op.name, " with ", known->name, "=",
                                Printable(attribute.s())));
    }
  }

  void Visit(const onnx::TypeProto& type) {
    if (type.has_tensor_type()) {
      VisitType(type.tensor_type().elem_type());
    } else if (type.value_case() != onnx::TypeProto::VALUE_NOT_SET) {
      missing_.Add("values other than dense tensors");
    }
  }

  void VisitType(int64_t code) {
    if (code == onnx::TensorProto::UNDEFINED || ToDType(code)) return;
    const int narrow = static_cast<int>(code);
    missing_.Add(
        narrow == code && onnx::TensorProto::DataType_IsValid(narrow)
            ? absl::StrCat("type ", onnx::TensorProto::DataType_Name(narrow))
            : absl::StrCat("type ", code));
  }

  int64_t opset_;
  int64_t microsoft_opset_ = 1;
  Unsupported missing_;
};

}  // namespace

std::string OperatorName(const onnx::NodeProto& node) {
  // Quotes keep a type with a dot from passing for one of another domain.
  std::string type = absl::StrContains(node.op_type(), '.')
                         ? Quote(node.op_type())
                         : Printable(node.op_type());
  if (IsStandard(node.domain())) return type;
  return absl::StrCat(Printable(node.domain()), ".", type);
}

absl::StatusOr<int> CheckSupport(const onnx::ModelProto& model) {
  if (!model.has_graph()) {
    return Invalid("the model has no graph; the file may be truncated");
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t opset, Opset(model));
  SupportChecker checker(opset);
  for (const auto& set : model.opset_import()) checker.Visit(set);
  checker.Visit(model.graph());
  ABSL_RETURN_IF_ERROR(checker.status());
  return static_cast<int>(opset);
}

}  // namespace tensord::formats::onnx_format
