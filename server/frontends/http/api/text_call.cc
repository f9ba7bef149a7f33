#include "server/frontends/http/api/text_call.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/quote.h"

namespace tensord::http {
namespace {

// Null unless the model takes strings as "text", and gives rows of floats.
const Port* TextOutput(const ServedModel& served, std::string_view name) {
  const auto& [platform, inputs, outputs, max_batch_size] = served.signature;
  const auto text = std::ranges::find(inputs, "text", &Port::name);
  const auto output = std::ranges::find(outputs, name, &Port::name);
  const bool fits = text != inputs.end() && text->is_strings() &&
                    output != outputs.end() &&
                    output->dtype == DType::kFloat32 && output->shape &&
                    output->shape->size() == 2;
  return fits ? &*output : nullptr;
}

absl::StatusOr<std::string> OnlyModel(const InferenceService& service,
                                      std::string_view output,
                                      std::string_view kind) {
  std::set<std::string> names;
  for (const ServedModelPtr& served : service.All()) {
    if (TextOutput(*served, output) != nullptr) names.insert(served->name);
  }
  if (names.size() == 1) return *names.begin();
  return Invalid("model: is missing, and the server has ", names.size(),
                 " that are ", kind);
}

}  // namespace

absl::StatusOr<JsonObject> TextCall::ParseBody() {
  ABSL_ASSIGN_OR_RETURN(JsonDocument json,
                        JsonDocument::Parse(http().body.view(), budget()));
  http().body = {};
  return json_.emplace(std::move(json)).root();
}

absl::StatusOr<int64_t> TextCall::Address(const InferenceService& service,
                                          JsonObject body,
                                          std::string_view output,
                                          std::string_view kind,
                                          InferRequest& request) {
  constexpr size_t kMaxNameBytes = 1 << 10;
  ABSL_ASSIGN_OR_RETURN(const auto model,
                        Optional<std::string_view>(body, "model"));
  ABSL_RETURN_IF_ERROR(
      CheckLimit("model: its bytes", model.value_or("").size(), kMaxNameBytes));
  ABSL_ASSIGN_OR_RETURN(
      asked_, model ? std::string(*model) : OnlyModel(service, output, kind));
  request.model = served_ =
      asked_.substr(asked_.rfind('/') + 1);  // The hub says "ORG/NAME".
  ABSL_ASSIGN_OR_RETURN(const ServedModelPtr served, service.Find(served_, ""));
  const Port* const port = TextOutput(*served, output);
  if (port == nullptr)
    return Invalid("model: ", Quote(served_), " is not one of those that are ",
                   kind);
  request.outputs.push_back({output});

  ABSL_ASSIGN_OR_RETURN(const auto truncate, Optional<bool>(body, "truncate"));
  ABSL_ASSIGN_OR_RETURN(const auto prompt_name,
                        Optional<std::string_view>(body, "prompt_name"));
  request.text.truncate = truncate.value_or(true);
  request.text.prompt_name = prompt_name_ =
      prompt_name.value_or("").substr(0, kMaxNameBytes);
  return port->shape.value()[1];
}

absl::StatusOr<int64_t> TextCall::RowWidth(const InferResponse::Output& output,
                                           int64_t rows) {
  const TensorType& type = output.type;
  if (type.dtype == DType::kFloat32 && type.rank() == 2 &&
      type.shape[0] == rows)
    return type.shape[1];
  return Invalid("model: it gives ", ToString(type), " for ", rows, " texts");
}

void TextCall::AddInput(std::string_view name,
                        std::vector<std::string_view> texts,
                        InferRequest& request) {
  const size_t index = request.inputs.size();
  counts_[index] = std::ssize(texts);
  texts_[index] = std::move(texts);
  request.inputs.push_back({name, kBytesName, {&counts_[index], 1}});
}

}  // namespace tensord::http
