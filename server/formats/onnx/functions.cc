#include "server/formats/onnx/functions.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"
#include "server/formats/onnx/function_library.h"
#include "server/formats/onnx/parse.h"
#include "server/formats/onnx/support.h"
#include "server/graph/ir/limits.h"

namespace tensord::formats::onnx_format {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;

// What the names in a body mean: for one call, or for the main graph.
struct CallFrame {
  // An attribute that is a graph reads the tensors of where it was written.
  struct Argument {
    const AttributeProto* value;
    const CallFrame* written_in;
  };

  const FunctionProto* function = nullptr;
  const CallFrame* caller = nullptr;
  std::string path;    // Starts the name of each node.
  std::string suffix;  // Ends the name of each tensor that is not a parameter.

  // The caller's tensors. An input that it leaves out has the empty name.
  absl::flat_hash_map<std::string_view, std::string> parameters;
  absl::flat_hash_map<std::string_view, Argument> attributes;

  // It has no value if it refers to an attribute that the call lacks.
  Argument Resolve(const AttributeProto& attribute) const {
    if (function == nullptr || attribute.ref_attr_name().empty()) {
      return {&attribute, this};
    }
    const auto found = attributes.find(attribute.ref_attr_name());
    return found == attributes.end() ? Argument{} : found->second;
  }
};

// Copies graphs into new ones that have no calls. A small file can ask for any
// amount, so this counts what it makes.
class Inliner {
 public:
  explicit Inliner(onnx::ModelProto& model) : library_(model) {}

  absl::Status AddNodes(
      const google::protobuf::RepeatedPtrField<NodeProto>& nodes,
      const CallFrame& frame, GraphProto& out) {
    nodes_ += nodes.size();
    ABSL_RETURN_IF_ERROR(
        CheckLimit("nodes with functions inlined", nodes_, kMaxNodes));
    int position = 0;
    for (const NodeProto& node : nodes) {
      const std::string name =
          Counted(node.name().empty() ? absl::StrCat(frame.path, position)
                                      : absl::StrCat(frame.path, node.name()));
      ++position;
      bytes_ +=
          node.domain().size() + node.op_type().size() + node.overload().size();
      ABSL_ASSIGN_OR_RETURN(const FunctionProto* function, library_.Find(node),
                            _.SetPrepend() << Label(name, node));
      ABSL_RETURN_IF_ERROR(function == nullptr
                               ? CopyNode(node, name, frame, *out.add_node())
                               : Call(*function, node, name, frame, out));
      ABSL_RETURN_IF_ERROR(CheckBytes());
    }
    return absl::OkStatus();
  }

 private:
  // About what an entry of a list or a table takes, without its text.
  static constexpr int64_t kEntryBytes = 64;

  static std::string Label(std::string_view name, const NodeProto& node) {
    return absl::StrCat("node ", Quote(name), " (", OperatorName(node), "): ");
  }

  absl::Status CheckBytes() const {
    return CheckLimit("bytes with functions inlined", bytes_, kMaxParsedBytes);
  }

  std::string Counted(std::string_view text) {
    bytes_ += kEntryBytes + std::ssize(text);
    // Past the limit the result is dropped, so nothing more need be made.
    return std::string(bytes_ <= kMaxParsedBytes ? text : "");
  }

  std::string Rename(std::string_view name, const CallFrame& frame) {
    bytes_ += std::ssize(name);
    const auto found = frame.parameters.find(name);
    if (found != frame.parameters.end()) return Counted(found->second);
    return Counted(name.empty() ? "" : absl::StrCat(name, frame.suffix));
  }

  absl::Status Call(const FunctionProto& function, const NodeProto& node,
                    const std::string& name, const CallFrame& caller,
                    GraphProto& out) {
    ABSL_RETURN_IF_ERROR(CheckCall(function, node, caller)).SetPrepend()
        << Label(name, node);
    CallFrame frame = {.function = &function,
                       .caller = &caller,
                       .path = name + "/",
                       .suffix = absl::StrCat(" in call ", ++calls_)};
    BindAttributes(node, frame);
    for (int i = 0; i < function.input_size(); ++i) {
      bytes_ += std::ssize(function.input(i));
      frame.parameters[function.input(i)] =
          i < node.input_size() ? Rename(node.input(i), caller) : Counted("");
    }
    // An output may have a name already, as an input or an earlier output.
    std::vector<std::pair<std::string, std::string>> copies;
    for (int i = 0; i < node.output_size(); ++i) {
      bytes_ += std::ssize(function.output(i));
      std::string result = Rename(node.output(i), caller);
      if (!result.empty() &&
          !frame.parameters.try_emplace(function.output(i), result).second) {
        copies.emplace_back(Rename(function.output(i), frame),
                            std::move(result));
      }
    }
    ABSL_RETURN_IF_ERROR(CheckBytes());
    ++call_depth_;
    ABSL_RETURN_IF_ERROR(AddNodes(function.node(), frame, out));
    --call_depth_;
    for (const auto& [from, to] : copies) {
      NodeProto& copy = *out.add_node();
      copy.set_name(Counted(name));
      copy.set_op_type("Identity");
      copy.add_input(from);
      copy.add_output(to);
    }
    return absl::OkStatus();
  }

  absl::Status CheckCall(const FunctionProto& function, const NodeProto& node,
                         const CallFrame& caller) const {
    for (const CallFrame* in = &caller; in != nullptr; in = in->caller) {
      if (in->function == &function) {
        return Invalid("a function must not call itself, even through others");
      }
    }
    if (node.input_size() > function.input_size() ||
        node.output_size() > function.output_size()) {
      return Invalid("has ", node.input_size(), " inputs and ",
                     node.output_size(), " outputs, but its function has ",
                     function.input_size(), " and ", function.output_size());
    }
    return CheckLimit("nested calls", call_depth_ + 1, kMaxCallDepth);
  }

  void BindAttributes(const NodeProto& node, CallFrame& frame) {
    for (const AttributeProto& given : node.attribute()) {
      bytes_ +=
          kEntryBytes + given.name().size() + given.ref_attr_name().size();
      const CallFrame::Argument argument = frame.caller->Resolve(given);
      if (argument.value != nullptr) frame.attributes[given.name()] = argument;
    }
    for (const AttributeProto& preset : frame.function->attribute_proto()) {
      bytes_ += kEntryBytes + preset.name().size();
      frame.attributes.emplace(preset.name(),
                               CallFrame::Argument{&preset, &frame});
    }
  }

  absl::Status CopyNode(const NodeProto& node, const std::string& name,
                        const CallFrame& frame, NodeProto& out) {
    if (frame.function != nullptr) {
      ABSL_RETURN_IF_ERROR(library_.Import(*frame.function, node)).SetPrepend()
          << Label(name, node);
    }
    out.set_name(name);
    out.set_domain(node.domain());
    out.set_op_type(node.op_type());
    for (const auto& input : node.input()) out.add_input(Rename(input, frame));
    for (const auto& result : node.output()) {
      out.add_output(Rename(result, frame));
    }
    for (const AttributeProto& attribute : node.attribute()) {
      bytes_ += kEntryBytes + attribute.ref_attr_name().size();
      const auto [value, written_in] = frame.Resolve(attribute);
      if (value == nullptr) continue;
      AttributeProto& copy = *out.add_attribute();
      copy.set_name(Counted(attribute.name()));
      ABSL_RETURN_IF_ERROR(CopyValue(*value, *written_in, copy));
      ABSL_RETURN_IF_ERROR(CheckBytes());
    }
    return absl::OkStatus();
  }

  // It leaves out the kinds of value that no operator of ours takes.
  absl::Status CopyValue(const AttributeProto& value, const CallFrame& frame,
                         AttributeProto& out) {
    bytes_ += sizeof(AttributeProto) +
              sizeof(int64_t) * (value.ints().size() + value.floats().size());
    out.set_type(value.type());
    if (value.has_i()) out.set_i(value.i());
    if (value.has_f()) out.set_f(value.f());
    if (value.has_s()) out.set_s(Counted(value.s()));
    *out.mutable_ints() = value.ints();
    *out.mutable_floats() = value.floats();
    if (value.has_t()) {
      out.unsafe_arena_set_allocated_t(
          const_cast<onnx::TensorProto*>(&value.t()));
    }
    if (!value.has_g()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(
        CheckLimit("nested graphs", ++graph_depth_, kMaxDepth));
    ABSL_RETURN_IF_ERROR(CopyBranch(value.g(), frame, *out.mutable_g()));
    --graph_depth_;
    return absl::OkStatus();
  }

  absl::Status CopyBranch(const GraphProto& graph, const CallFrame& frame,
                          GraphProto& out) {
    for (const auto& input : graph.input()) {
      out.add_input()->set_name(Rename(input.name(), frame));
    }
    for (const auto& output : graph.output()) {
      out.add_output()->set_name(Rename(output.name(), frame));
    }
    if (!graph.sparse_initializer().empty()) out.add_sparse_initializer();
    // A tensor that is shared cannot be renamed, but a node's output can.
    nodes_ += graph.initializer_size();
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      NodeProto& constant = *out.add_node();
      constant.set_op_type("Constant");
      constant.add_output(Rename(tensor.name(), frame));
      AttributeProto& value = *constant.add_attribute();
      value.set_name("value");
      value.unsafe_arena_set_allocated_t(
          const_cast<onnx::TensorProto*>(&tensor));
    }
    return AddNodes(graph.node(), frame, out);
  }

  FunctionLibrary library_;
  int64_t nodes_ = 0;  // Calls included.
  int64_t bytes_ = 0;  // Of what has been made or looked up.
  int64_t calls_ = 0;
  int call_depth_ = 0;
  int graph_depth_ = 1;
};

}  // namespace

absl::Status InlineFunctions(onnx::ModelProto& model) {
  if (model.functions().empty() || !model.has_graph()) return absl::OkStatus();
  auto& inlined =
      *google::protobuf::Arena::Create<GraphProto>(model.GetArena());
  ABSL_RETURN_IF_ERROR(
      Inliner(model).AddNodes(model.graph().node(), CallFrame(), inlined));
  model.mutable_graph()->mutable_node()->Swap(inlined.mutable_node());
  return absl::OkStatus();
}

}  // namespace tensord::formats::onnx_format
