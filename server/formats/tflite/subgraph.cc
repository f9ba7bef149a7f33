#include "server/formats/tflite/subgraph.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/ports.h"
#include "server/formats/tflite/buffers.h"
#include "server/formats/tflite/operators.h"
#include "server/formats/tflite/tensors.h"

namespace tensord::formats::tflite_format {
namespace {

absl::StatusOr<const file::Model*> Verify(std::string_view bytes) {
  if (bytes.size() < 8 || !file::ModelBufferHasIdentifier(bytes.data())) {
    return Invalid("not a TFLite model: bytes 4 to 7 are not 'TFL3'");
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 bytes.size());
  if (!file::VerifyModelBuffer(verifier)) {
    return Invalid("the TFLite model is truncated or corrupt");
  }
  const file::Model* model = file::GetModel(bytes.data());
  if (model->version() != 3) {
    return Invalid("version: ", model->version(), " is not 3");
  }
  if (SizeOf(model->subgraphs()) == 0) return Invalid("the model has no graph");
  return model;
}

// Codes past 126 did not fit the older field, and older files lack the newer.
file::Code CodeOf(const file::OperatorCode& code) {
  return std::max(static_cast<file::Code>(code.short_code()), code.code());
}

std::string NameOf(const file::OperatorCode& code) {
  if (CodeOf(code) == file::Code::CUSTOM) {
    return absl::StrCat("custom operator ",
                        Quote(flatbuffers::GetStringView(code.custom_code())));
  }
  const std::string_view name = file::EnumNameCode(CodeOf(code));
  return name.empty() ? absl::StrCat("an operator newer than ",
                                     file::EnumNameCode(file::Code::MAX),
                                     " (code ", CodeOf(code), ")")
                      : absl::StrCat("operator ", name);
}

class SubgraphReader {
 public:
  SubgraphReader(const file::Model& model, const FileBytes& bytes,
                 BufferConstants moved)
      : model_(model),
        source_(*model.subgraphs()->Get(0)),
        reader_(model, bytes, std::move(moved)) {}

  absl::StatusOr<Subgraph> Run() && {
    ABSL_RETURN_IF_ERROR(CheckSupported());
    for (size_t i = 0; i < SizeOf(source_.tensors()); ++i) {
      ABSL_ASSIGN_OR_RETURN(SubgraphTensor tensor, reader_.Read(source(i)),
                            _.SetPrepend() << Label(i) << ": ");
      defined_.push_back(tensor.constant.has_value());
      subgraph_.tensors.push_back(std::move(tensor));
    }
    ABSL_ASSIGN_OR_RETURN(subgraph_.inputs,
                          Indices("inputs", source_.inputs(), kMaxPorts));
    for (const int64_t index : subgraph_.inputs) {
      subgraph_.tensors[index].constant.reset();
      defined_[index] = true;
    }
    for (size_t i = 0; i < SizeOf(source_.operators()); ++i) {
      ABSL_RETURN_IF_ERROR(AddNode(i));
    }
    ABSL_ASSIGN_OR_RETURN(subgraph_.outputs,
                          Indices("outputs", source_.outputs(), kMaxPorts));
    for (const int64_t index : subgraph_.outputs) {
      if (!defined_[index]) return Invalid("nothing computes ", Label(index));
    }
    ABSL_RETURN_IF_ERROR(DescribePorts());
    return std::move(subgraph_);
  }

 private:
  using Names = flatbuffers::Vector<flatbuffers::Offset<file::TensorName>>;

  const file::Tensor& source(int64_t index) const {
    return *source_.tensors()->Get(index);
  }

  std::string Label(int64_t index) const {
    return absl::StrCat("tensor ", index, " (",
                        Quote(flatbuffers::GetStringView(source(index).name())),
                        ")");
  }

  // Reports all that is unsupported at once, before any other fault.
  absl::Status CheckSupported() const {
    ABSL_RETURN_IF_ERROR(
        CheckLimit("tensors", SizeOf(source_.tensors()), kMaxTensors));
    ABSL_RETURN_IF_ERROR(
        CheckLimit("nodes", SizeOf(source_.operators()), kMaxNodes));
    Unsupported unsupported;
    for (size_t i = 0; i < SizeOf(source_.operators()); ++i) {
      const uint32_t index = source_.operators()->Get(i)->opcode_index();
      if (index >= SizeOf(model_.operator_codes())) {
        return Invalid("node ", i, ": opcode_index: ", index,
                       " is not below the number of codes, ",
                       SizeOf(model_.operator_codes()));
      }
      const file::OperatorCode& code = *model_.operator_codes()->Get(index);
      if (FindOperator(CodeOf(code)) == nullptr) unsupported.Add(NameOf(code));
    }
    for (size_t i = 0; i < SizeOf(source_.tensors()); ++i) {
      NoteUnsupported(source(i), unsupported);
    }
    return unsupported.status();
  }

  absl::StatusOr<Dims> Indices(std::string_view field,
                               const flatbuffers::Vector<int32_t>* list,
                               int64_t limit, int64_t lowest = 0) {
    ABSL_ASSIGN_OR_RETURN(Dims indices, ReadList(field, list, limit));
    edges_ += indices.size();
    ABSL_RETURN_IF_ERROR(
        CheckLimit("nodes' inputs and outputs", edges_, kMaxEdges));
    for (const int64_t index : indices) {
      if (index < lowest || index >= std::ssize(subgraph_.tensors)) {
        return Invalid(field, ": ", index, " is not one of the ",
                       subgraph_.tensors.size(), " tensors");
      }
    }
    return indices;
  }

  absl::Status AddNode(size_t position) {
    const file::Operator* source = source_.operators()->Get(position);
    const file::Code code =
        CodeOf(*model_.operator_codes()->Get(source->opcode_index()));
    SubgraphNode node{.op = FindOperator(code),
                      .source = source,
                      .label = absl::StrCat("node ", position, " (",
                                            file::EnumNameCode(code), "): ")};
    ABSL_RETURN_IF_ERROR(Connect(node)).SetPrepend() << node.label;
    ABSL_RETURN_IF_ERROR(CheckPerChannel(node)).SetPrepend() << node.label;
    subgraph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::Status Connect(SubgraphNode& node) {
    const Arity arity = node.op->inputs;
    ABSL_ASSIGN_OR_RETURN(node.inputs, Indices("inputs", node.source->inputs(),
                                               kMaxListLength, kOmitted));
    if (std::ssize(node.inputs) < arity.least ||
        std::ssize(node.inputs) > arity.most) {
      return Invalid(
          "inputs: it has ", node.inputs.size(), " but takes ", arity.least,
          arity.most > arity.least ? absl::StrCat(" to ", arity.most) : "");
    }
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      int64_t& index = node.inputs[i];
      if (index != kOmitted && defined_[index]) continue;
      // Some writers leave an optional input out as a constant with no data.
      if (i < arity.least || arity.most == kMaxListLength) {
        return Invalid("input ", i,
                       " has no value: no earlier node computes it");
      }
      index = kOmitted;
    }
    ABSL_ASSIGN_OR_RETURN(
        node.outputs,
        Indices("outputs", node.source->outputs(), kMaxListLength));
    if (node.outputs.empty()) return Invalid("it has no outputs");
    for (const int64_t index : node.outputs) {
      SubgraphTensor& tensor = subgraph_.tensors[index];
      // An empty tensor cannot be told from a constant until it is written.
      if (tensor.constant && tensor.constant->type().elements() == 0) {
        tensor.constant.reset();
      } else if (defined_[index]) {
        return Invalid(Label(index), " already has a value");
      }
      defined_[index] = true;
    }
    return absl::OkStatus();
  }

  absl::Status CheckPerChannel(const SubgraphNode& node) const {
    Dims others = node.outputs;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      if (i != node.op->per_channel_input) others.push_back(node.inputs[i]);
    }
    for (const int64_t index : others) {
      if (index == kOmitted || !subgraph_.tensors[index].channels) continue;
      return absl::UnimplementedError(absl::StrCat(
          "not supported: quantization per channel of ", Label(index),
          ", which is neither a product's weights nor DEQUANTIZE's input"));
    }
    return absl::OkStatus();
  }

  const file::SignatureDef* FindSignature() const {
    for (size_t i = 0; i < SizeOf(model_.signature_defs()); ++i) {
      const file::SignatureDef* def = model_.signature_defs()->Get(i);
      if (def->subgraph() == 0) return def;
    }
    return nullptr;
  }

  absl::StatusOr<std::vector<Port>> Ports(const Dims& indices,
                                          const Names* names) const {
    ABSL_RETURN_IF_ERROR(CheckLimit("signature", SizeOf(names), kMaxPorts));
    std::vector<Port> ports;
    for (const int64_t index : indices) {
      const SubgraphTensor& tensor = subgraph_.tensors[index];
      Port port{.dtype = tensor.dtype, .quantization = tensor.quantization};
      ABSL_ASSIGN_OR_RETURN(port.shape, DeclaredShape(source(index)),
                            _.SetPrepend() << Label(index) << ": ");
      for (size_t i = 0; i < SizeOf(names); ++i) {
        if (names->Get(i)->tensor() != index) continue;
        port.aliases.push_back(flatbuffers::GetString(names->Get(i)->name()));
      }
      port.aliases.push_back(flatbuffers::GetString(source(index).name()));
      port.name = port.aliases.front();
      port.aliases.erase(port.aliases.begin());
      if (port.name.empty()) port.name = absl::StrCat("tensor_", index);
      ports.push_back(std::move(port));
    }
    return ports;
  }

  absl::Status DescribePorts() {
    const file::SignatureDef* def = FindSignature();
    Signature& signature = subgraph_.signature;
    signature.platform = "tensorflow_lite";
    ABSL_ASSIGN_OR_RETURN(
        signature.inputs,
        Ports(subgraph_.inputs, def ? def->inputs() : nullptr));
    ABSL_ASSIGN_OR_RETURN(
        signature.outputs,
        Ports(subgraph_.outputs, def ? def->outputs() : nullptr));
    return CheckPorts(signature);
  }

  const file::Model& model_;
  const file::Subgraph& source_;
  TensorReader reader_;
  Subgraph subgraph_;
  std::vector<bool> defined_;
  uint64_t edges_ = 0;
};

}  // namespace

absl::StatusOr<Subgraph> ReadSubgraph(
    const std::shared_ptr<std::string>& bytes) {
  ABSL_ASSIGN_OR_RETURN(const file::Model* model, Verify(*bytes));
  BufferConstants moved = MoveOutLargeBuffers(*model, *bytes);
  ABSL_ASSIGN_OR_RETURN(model, Verify(*bytes));
  return SubgraphReader(*model, bytes, std::move(moved)).Run();
}

absl::StatusOr<Dims> ReadList(std::string_view field,
                              const flatbuffers::Vector<int32_t>* list,
                              int64_t limit) {
  if (list == nullptr) return Dims();
  ABSL_RETURN_IF_ERROR(CheckLimit(field, list->size(), limit));
  return Dims(list->begin(), list->end());
}

}  // namespace tensord::formats::tflite_format
