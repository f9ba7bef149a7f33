#include "server/formats/onnx/translate.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/ports.h"
#include "server/formats/onnx/lower_selection.h"
#include "server/formats/onnx/support.h"

namespace tensord::formats::onnx_format {
namespace {

using onnx::AttributeProto;
using onnx::GraphProto;
using onnx::NodeProto;

absl::StatusOr<Port> ToPort(std::string_view side,
                            const onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  const std::optional<DType> dtype = ToDType(tensor.elem_type());
  if (!dtype) {
    return Invalid(side, " ", Quote(info.name()), ": it has no element type");
  }
  Port port{.name = std::string(info.name()), .dtype = *dtype};
  if (!tensor.has_shape()) return port;
  port.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    port.shape->push_back(fixed ? dim.dim_value() : Port::kAnyLength);
  }
  return port;
}

template <typename T, typename Numbers>
Constant ListOf(DType dtype, const Numbers& numbers) {
  return Constant({dtype, {std::ssize(numbers)}}, [&](std::byte* out) {
    std::copy(numbers.begin(), numbers.end(), reinterpret_cast<T*>(out));
  });
}

// Goes by the field that is set, since early files do not name the type.
absl::StatusOr<Constant> ToNumbers(const FormalParameter& parameter,
                                   const AttributeProto& given) {
  const std::string_view type = parameter.type;
  if (type == "int" && given.has_i()) {
    return Constant::Of(given.i(), DType::kInt64);
  }
  if (type == "float" && (given.has_f() || given.has_i())) {
    return Constant::Of(
        given.has_f() ? given.f() : static_cast<double>(given.i()),
        DType::kFloat32);
  }
  if (type == "ints" &&
      (!given.ints().empty() || given.type() == AttributeProto::INTS)) {
    return ListOf<int64_t>(DType::kInt64, given.ints());
  }
  if (type == "floats" &&
      (!given.floats().empty() || given.type() == AttributeProto::FLOATS)) {
    return ListOf<float>(DType::kFloat32, given.floats());
  }
  if (const auto dtype = ToDType(given.i()); type == "dtype" && dtype) {
    return Constant::Of(static_cast<int64_t>(*dtype), DType::kInt64);
  }
  if (type == "string" && given.has_s()) {
    return ListOf<char>(DType::kUint8, given.s());
  }
  if (parameter.is_choice() && given.has_s()) {
    return Constant::Of(int64_t{*parameter.FindChoice(given.s())},
                        DType::kInt64);
  }
  // Writers that follow proto3 leave out a field that is 0.
  if (type == "int" && given.type() == AttributeProto::INT) {
    return Constant::Of(0.0, DType::kInt64);
  }
  if (type == "float" && given.type() == AttributeProto::FLOAT) {
    return Constant::Of(0.0, DType::kFloat32);
  }
  return Invalid("expected ", type, ", not ",
                 AttributeProto::AttributeType_Name(given.type()));
}

// Checks that `node` has what its operator requires, and no more.
absl::Status CheckArity(const ProgramNode& node) {
  const std::vector<FormalParameter> inputs = DeclaredInputs(*node.op);
  const bool variadic = !inputs.empty() && inputs.back().variadic;
  const size_t most = variadic ? OpSchema::kAnyNumber : inputs.size();
  if (node.inputs.size() > most) {
    return Invalid("has ", node.inputs.size(), " inputs but takes at most ",
                   most);
  }
  if (variadic && std::ranges::count(node.inputs, kOmitted) > 0) {
    return Invalid(inputs.back().name, ": one is missing");
  }
  for (const auto& parameters : {inputs, DeclaredAttributes(*node.op)}) {
    for (const FormalParameter& parameter : parameters) {
      if (parameter.required && !node.Has(parameter.name)) {
        return Invalid(parameter.name, ": is missing");
      }
    }
  }
  if (node.outputs.empty() || node.outputs.size() > node.op->max_outputs) {
    return Invalid("has ", node.outputs.size(), " outputs but gives 1 to ",
                   node.op->max_outputs);
  }
  return absl::OkStatus();
}

class Translator {
 public:
  Translator(int opset, TensorProtoReader& tensors) : tensors_(tensors) {
    program_.opset = opset;
  }

  absl::StatusOr<Translation> Run(const onnx::ModelProto& model) && {
    const GraphProto& graph = model.graph();
    Signature signature{.platform = "onnx_onnxv1"};
    Scope scope{graph};
    ABSL_RETURN_IF_ERROR(AddInitializers(scope));
    // Before version 4 of the format every initializer had to be listed as an
    // input, and some exporters still list them all.
    const bool has_defaults =
        model.ir_version() >= 4 && graph.input_size() <= kMaxPorts;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      const auto known = scope.ids.find(input.name());
      const bool optional = known != scope.ids.end();
      if (optional && program_.initializers[known->second] && !has_defaults) {
        continue;
      }
      ABSL_ASSIGN_OR_RETURN(Port port, ToPort("input", input));
      port.optional = optional;
      signature.inputs.push_back(std::move(port));
      program_.inputs.push_back(optional ? known->second
                                         : *Define(scope, input.name()));
    }
    absl::flat_hash_set<std::string_view> listed;
    for (const onnx::ValueInfoProto& output : graph.output()) {
      // An output that is listed twice is one port.
      if (!listed.insert(output.name()).second) continue;
      ABSL_ASSIGN_OR_RETURN(signature.outputs.emplace_back(),
                            ToPort("output", output));
    }
    ABSL_RETURN_IF_ERROR(CheckPorts(signature));
    ABSL_ASSIGN_OR_RETURN(program_.main, ToBody(scope));
    program_.main.outputs.clear();
    for (const Port& port : signature.outputs) {
      program_.main.outputs.push_back(scope.ids.at(port.name));
    }
    SplitSelections(program_);
    return Translation{std::move(signature), std::move(program_)};
  }

 private:
  // The names that a graph has defined so far.
  struct Scope {
    const GraphProto& graph;
    const Scope* outer = nullptr;
    absl::flat_hash_map<std::string_view, TensorId> ids;
  };

  absl::StatusOr<TensorId> Define(Scope& scope, std::string_view name) {
    const TensorId id = static_cast<TensorId>(program_.initializers.size());
    if (!scope.ids.emplace(name, id).second) {
      return Invalid(Quote(name), " is defined twice");
    }
    program_.initializers.emplace_back();
    return id;
  }

  static absl::StatusOr<TensorId> Find(const Scope& scope,
                                       std::string_view name) {
    for (const Scope* in = &scope; in != nullptr; in = in->outer) {
      const auto found = in->ids.find(name);
      if (found != in->ids.end()) return found->second;
    }
    for (const Scope* in = &scope; in != nullptr; in = in->outer) {
      for (const NodeProto& node : in->graph.node()) {
        if (std::ranges::count(node.output(), name) == 0) continue;
        return Invalid(Quote(name),
                       " is read before it is computed: the nodes form a "
                       "cycle or are not in topological order");
      }
    }
    return Invalid(Quote(name), " is not defined");
  }

  absl::Status AddInitializers(Scope& scope) {
    for (const onnx::TensorProto& tensor : scope.graph.initializer()) {
      ABSL_ASSIGN_OR_RETURN(const TensorId id, Define(scope, tensor.name()));
      ABSL_ASSIGN_OR_RETURN(
          program_.initializers[id], tensors_.Read(tensor),
          _.SetPrepend() << "initializer " << Quote(tensor.name()) << ": ");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Body> ToBody(Scope& scope) {
    nodes_ += scope.graph.node_size();
    ABSL_RETURN_IF_ERROR(CheckLimit("nodes", nodes_, kMaxNodes));
    Body body;
    for (const NodeProto& proto : scope.graph.node()) {
      const std::string name = proto.name().empty()
                                   ? absl::StrCat(body.nodes.size())
                                   : Quote(proto.name());
      ProgramNode& node = body.nodes.emplace_back();
      node.op = FindOperator(OperatorName(proto), program_.opset);
      node.label = absl::StrCat("node ", name, " (", node.op->name, "): ");
      ABSL_RETURN_IF_ERROR(Fill(proto, scope, node)).SetPrepend() << node.label;
    }
    for (const onnx::ValueInfoProto& output : scope.graph.output()) {
      ABSL_ASSIGN_OR_RETURN(body.outputs.emplace_back(),
                            Find(scope, output.name()),
                            _.SetPrepend() << "output ");
    }
    return body;
  }

  absl::Status Fill(const NodeProto& proto, Scope& scope, ProgramNode& node) {
    for (const std::string_view name : proto.input()) {
      TensorId& id = node.inputs.emplace_back(kOmitted);
      if (name.empty()) continue;
      ABSL_ASSIGN_OR_RETURN(id, Find(scope, name));
    }
    for (const AttributeProto& given : proto.attribute()) {
      if (IsToolAttribute(given.name())) continue;
      ABSL_RETURN_IF_ERROR(AddAttribute(given, scope, node)).SetPrepend()
          << given.name() << ": ";
    }
    for (const std::string_view name : proto.output()) {
      TensorId& id = node.outputs.emplace_back(kOmitted);
      if (name.empty()) continue;
      ABSL_ASSIGN_OR_RETURN(id, Define(scope, name));
    }
    return CheckArity(node);
  }

  absl::Status AddAttribute(const AttributeProto& given, const Scope& scope,
                            ProgramNode& node) {
    const FormalParameter parameter = *FindAttribute(*node.op, given.name());
    if (node.Has(parameter.name)) return Invalid("is given twice");
    if (parameter.type == "graph" && given.has_g()) {
      if (!given.g().input().empty()) {
        return Invalid("a branch takes no inputs");
      }
      Scope inner{given.g(), &scope};
      ABSL_RETURN_IF_ERROR(AddInitializers(inner));
      ABSL_ASSIGN_OR_RETURN(Body body, ToBody(inner));
      node.attributes.push_back({parameter.name, std::move(body)});
      return absl::OkStatus();
    }
    // An element type of 0 asks for the default.
    if (parameter.type == "dtype" && given.type() == AttributeProto::INT &&
        given.i() == 0) {
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(Constant value,
                          parameter.type == "tensor" && given.has_t()
                              ? tensors_.Read(given.t())
                              : ToNumbers(parameter, given));
    node.attributes.push_back({parameter.name, std::move(value)});
    return absl::OkStatus();
  }

  TensorProtoReader& tensors_;
  Program program_;
  int64_t nodes_ = 0;
};

}  // namespace

absl::StatusOr<Translation> Translate(const onnx::ModelProto& model, int opset,
                                      TensorProtoReader& tensors) {
  return Translator(opset, tensors).Run(model);
}

}  // namespace tensord::formats::onnx_format
