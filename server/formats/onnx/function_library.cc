#include "server/formats/onnx/function_library.h"

#include <algorithm>
#include <string>

#include "onnx/defs/schema.h"
#include "server/formats/common/errors.h"
#include "server/formats/onnx/operators.h"
#include "server/formats/onnx/support.h"

namespace tensord::formats::onnx_format {
namespace {

std::string_view PlainDomain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

// ONNX's own record of an operator, or null if it has none.
const onnx::OpSchema* StandardSchema(const onnx::NodeProto& node,
                                     int64_t opset) {
  if (opset < 1 || opset > kNewestOpset) return nullptr;
  return onnx::OpSchemaRegistry::Schema(
      std::string(node.op_type()), static_cast<int>(opset),
      std::string(PlainDomain(node.domain())));
}

}  // namespace

FunctionLibrary::FunctionLibrary(onnx::ModelProto& model) : model_(model) {
  const auto note_opsets = [this](const onnx::FunctionProto* importer,
                                  const auto& imports) {
    for (const onnx::OperatorSetIdProto& set : imports) {
      int64_t& highest = opsets_[{importer, PlainDomain(set.domain())}];
      highest = std::max(highest, set.version());
    }
  };
  note_opsets(nullptr, model.opset_import());
  for (const onnx::FunctionProto& function : model.functions()) {
    const Key key = {PlainDomain(function.domain()), function.name(),
                     function.overload()};
    const auto [entry, is_new] = functions_.emplace(key, &function);
    if (!is_new) entry->second = nullptr;
    note_opsets(&function, function.opset_import());
  }
}

absl::StatusOr<const onnx::FunctionProto*> FunctionLibrary::Find(
    const onnx::NodeProto& node) const {
  const auto found = functions_.find(
      Key{PlainDomain(node.domain()), node.op_type(), node.overload()});
  if (found == functions_.end() ||
      FindOperator(OperatorName(node), kNewestOpset) != nullptr) {
    return nullptr;
  }
  if (found->second != nullptr) return found->second;
  return Invalid("its function is defined twice");
}

absl::Status FunctionLibrary::Import(const onnx::FunctionProto& function,
                                     const onnx::NodeProto& node) {
  const std::string_view domain = PlainDomain(node.domain());
  const auto imported = opsets_.find({&function, domain});
  if (imported == opsets_.end()) return absl::OkStatus();
  const int64_t own = imported->second;
  const auto [entry, is_new] = opsets_.try_emplace({nullptr, domain}, own);
  if (is_new) {
    onnx::OperatorSetIdProto& set = *model_.add_opset_import();
    set.set_domain(std::string(domain));
    set.set_version(own);
  }
  const int64_t models = entry->second;
  if (own == models) return absl::OkStatus();
  // ONNX's checker has the same rule.
  const onnx::OpSchema* schema = StandardSchema(node, own);
  if (schema != nullptr && schema == StandardSchema(node, models)) {
    return absl::OkStatus();
  }
  return Invalid("the operator must be the same in its function's opset ", own,
                 " and in the model's ", models);
}

}  // namespace tensord::formats::onnx_format
