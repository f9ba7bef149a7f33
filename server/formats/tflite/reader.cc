#include "server/formats/tflite/reader.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/file.h"
#include "server/formats/tflite/call.h"
#include "server/formats/tflite/program.h"

namespace tensord {
namespace {

using formats::tflite_format::Program;

class TfliteModel final : public Model {
 public:
  TfliteModel(std::unique_ptr<const std::string> bytes, Program program)
      : Model(program.signature),
        bytes_(std::move(bytes)),
        program_(std::move(program)) {}

  absl::StatusOr<Values> Build(absl::Span<const std::optional<Value>> inputs,
                               GraphBuilder& builder) const override {
    return Lower(program_, inputs, builder);
  }

 private:
  std::unique_ptr<const std::string> bytes_;  // The nodes' options lie in it.
  Program program_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const Model>> ReadTfliteModel(
    const std::filesystem::path& file) {
  auto bytes = std::make_unique<std::string>();
  ABSL_ASSIGN_OR_RETURN(*bytes, formats::ReadModelFile(file, kMaxModelBytes));
  ABSL_ASSIGN_OR_RETURN(Program program,
                        formats::tflite_format::Translate(*bytes));
  return std::make_unique<TfliteModel>(std::move(bytes), std::move(program));
}

}  // namespace tensord
