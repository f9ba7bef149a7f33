#include "server/formats/onnx/reader.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/file.h"
#include "server/formats/common/ports.h"
#include "server/formats/onnx/lower.h"
#include "server/formats/onnx/parse.h"
#include "server/formats/onnx/support.h"
#include "server/formats/onnx/translate.h"

namespace tensord {
namespace formats::onnx_format {
namespace {

class OnnxModel final : public Model {
 public:
  explicit OnnxModel(Translation translation)
      : Model(std::move(translation.signature)),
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
    ABSL_RETURN_IF_ERROR(CheckOutputs(signature(), outputs, builder));
    return outputs;
  }

 private:
  Program program_;
};

// Returns the file's size.
absl::StatusOr<int64_t> Parse(const std::filesystem::path& file,
                              onnx::ModelProto& model) {
  const bool text = file.extension() == ".onnxtxt";
  ABSL_ASSIGN_OR_RETURN(
      const std::string bytes,
      ReadModelFile(file, text ? kMaxTextBytes : kMaxModelBytes));
  ABSL_RETURN_IF_ERROR(text ? ParseText(bytes, model)
                            : ParseBinary(bytes, model));
  return std::ssize(bytes);
}

absl::StatusOr<std::unique_ptr<const Model>> Read(
    const std::filesystem::path& file) {
  google::protobuf::Arena arena;
  auto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  ABSL_ASSIGN_OR_RETURN(const int64_t size, Parse(file, model));
  ABSL_ASSIGN_OR_RETURN(const int opset, CheckSupport(model));
  TensorReader tensors(file.has_parent_path() ? file.parent_path() : ".", size);
  ABSL_ASSIGN_OR_RETURN(Translation translation,
                        Translate(model, opset, tensors));
  return std::make_unique<OnnxModel>(std::move(translation));
}

}  // namespace
}  // namespace formats::onnx_format

absl::StatusOr<std::unique_ptr<const Model>> ReadOnnxModel(
    const std::filesystem::path& file) {
  return formats::onnx_format::Read(file);
}

}  // namespace tensord
