#include "server/formats/onnx/reader.h"

#include <map>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/file.h"
#include "server/formats/common/ports.h"
#include "server/formats/onnx/functions.h"
#include "server/formats/onnx/image_decoder.h"
#include "server/formats/onnx/lower.h"
#include "server/formats/onnx/outline.h"
#include "server/formats/onnx/parse.h"
#include "server/formats/onnx/segment.h"
#include "server/formats/onnx/support.h"
#include "server/formats/onnx/translate.h"

namespace tensord {
namespace formats::onnx_format {
namespace {

class OnnxModel final : public Model {
 public:
  OnnxModel(Translation translation, std::unique_ptr<MemoryAccount> account)
      : Model(std::move(translation.signature), std::move(account)),
        program_(std::move(translation.program)) {}

  absl::StatusOr<Values> Build(absl::Span<const std::optional<Value>> inputs,
                               GraphBuilder& builder) const override {
    ProgramLowerer lowerer(program_, builder);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const std::optional<Value>& input = inputs[i]) {
        lowerer.Write(program_.inputs[i], *input);
      }
    }
    ABSL_ASSIGN_OR_RETURN(Values outputs, lowerer.Lower(program_.main));
    for (size_t i = 0; i < outputs.size(); ++i) {
      ABSL_RETURN_IF_ERROR(
          CheckOutput(signature().outputs[i], builder.type(outputs[i])));
    }
    return outputs;
  }

  absl::StatusOr<Segment> BuildSegment(
      const Cut& after, absl::Span<const std::optional<Value>> inputs,
      absl::Span<const int> wanted, GraphBuilder& builder) const override {
    ABSL_ASSIGN_OR_RETURN(Segment segment, LowerSegment(program_, after, inputs,
                                                        wanted, builder));
    if (!segment.cut.empty()) return segment;
    for (size_t i = 0; i < wanted.size(); ++i) {
      ABSL_RETURN_IF_ERROR(CheckOutput(signature().outputs[wanted[i]],
                                       builder.type(segment.outputs[i])));
    }
    return segment;
  }

  Outline MakeOutline() const override { return OutlineOf(program_); }

 private:
  Program program_;
};

absl::StatusOr<SkippedFields> Parse(const InputFile& file,
                                    MemoryAccount* account,
                                    onnx::ModelProto& model) {
  const bool is_text = file.path().extension() == ".onnxtxt";
  ABSL_RETURN_IF_ERROR(file.CheckSize(is_text ? kMaxTextBytes : kMaxFileBytes));
  ABSL_RETURN_IF_ERROR(Charge(account, file.size()));
  if (!is_text) return ParseBinary(file, model);
  ABSL_ASSIGN_OR_RETURN(std::string text, file.ReadAll());
  ABSL_RETURN_IF_ERROR(ParseText(std::move(text), model));
  return SkippedFields();
}

absl::StatusOr<std::unique_ptr<const Model>> Read(
    const std::filesystem::path& path, ModelMemory* memory) {
  ABSL_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  std::unique_ptr<MemoryAccount> account = OpenAccount(memory);
  google::protobuf::Arena arena;
  auto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  ABSL_ASSIGN_OR_RETURN(const SkippedFields skipped,
                        Parse(file, account.get(), model));
  ABSL_RETURN_IF_ERROR(InlineFunctions(model));
  std::map<std::string, media::PixelFormat> decoders;
  if (model.has_graph()) {
    ABSL_ASSIGN_OR_RETURN(decoders, HoistImageDecoders(*model.mutable_graph()));
  }
  ABSL_ASSIGN_OR_RETURN(const int opset, CheckSupport(model));
  TensorProtoReader tensors(file, skipped, account.get());
  ABSL_RETURN_IF_ERROR(tensors.Expect(model.graph()));
  ABSL_ASSIGN_OR_RETURN(Translation translation,
                        Translate(model, opset, tensors));
  for (Port& port : translation.signature.inputs) {
    if (decoders.contains(port.name)) port.decoder = decoders.at(port.name);
  }
  return std::make_unique<OnnxModel>(std::move(translation),
                                     std::move(account));
}

}  // namespace
}  // namespace formats::onnx_format

absl::StatusOr<std::unique_ptr<const Model>> ReadOnnxModel(
    const std::filesystem::path& file, ModelMemory* memory) {
  return formats::onnx_format::Read(file, memory);
}

}  // namespace tensord
