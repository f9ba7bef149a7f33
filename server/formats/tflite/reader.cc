#include "server/formats/tflite/reader.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/file.h"
#include "server/formats/tflite/lower.h"
#include "server/formats/tflite/outline.h"
#include "server/formats/tflite/subgraph.h"

namespace tensord {
namespace {

using formats::tflite_format::FileBytes;
using formats::tflite_format::Subgraph;

class TfliteModel final : public Model {
 public:
  TfliteModel(FileBytes bytes, Subgraph subgraph,
              std::unique_ptr<MemoryAccount> account)
      : Model(subgraph.signature, std::move(account)),
        bytes_(std::move(bytes)),
        subgraph_(std::move(subgraph)) {}

  absl::StatusOr<Values> Build(absl::Span<const std::optional<Value>> inputs,
                               GraphBuilder& builder) const override {
    return Lower(subgraph_, inputs, builder);
  }

  formats::Outline MakeOutline() const override { return OutlineOf(subgraph_); }

 private:
  FileBytes bytes_;  // The nodes' options lie in it.
  Subgraph subgraph_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const Model>> ReadTfliteModel(
    const std::filesystem::path& file, ModelMemory* memory) {
  ABSL_ASSIGN_OR_RETURN(const auto input, formats::InputFile::Open(file));
  ABSL_RETURN_IF_ERROR(input.CheckSize(kMaxFileBytes));
  std::unique_ptr<MemoryAccount> account = OpenAccount(memory);
  ABSL_RETURN_IF_ERROR(Charge(account.get(), input.size()));
  auto bytes = std::make_shared<std::string>();
  ABSL_ASSIGN_OR_RETURN(*bytes, input.ReadAll());
  ABSL_ASSIGN_OR_RETURN(Subgraph subgraph,
                        formats::tflite_format::ReadSubgraph(bytes));
  return std::make_unique<TfliteModel>(std::move(bytes), std::move(subgraph),
                                       std::move(account));
}

}  // namespace tensord
