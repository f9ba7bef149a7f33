#include "client/cli/model_input.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/input.h"
#include "client/cli/json.h"
#include "client/cpp/file.h"

namespace tensord::client {
namespace {

bool IsFile(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsList(const std::string& argument) {
  return !IsFile(argument) &&
         absl::StripLeadingAsciiWhitespace(argument).starts_with('[');
}

bool HasImageExtension(std::string_view path) {
  return std::ranges::any_of(std::array{".jpg", ".jpeg", ".png", ".webp"},
                             [&](const char* extension) {
                               return absl::EndsWithIgnoreCase(path, extension);
                             });
}

absl::StatusOr<Tensor> ReadModelInput(const std::string& argument,
                                      std::optional<DType> dtype) {
  if (dtype != DType::kBytes && !HasImageExtension(argument))
    return ReadInput(argument, dtype);
  if (!IsList(argument)) {
    ABSL_ASSIGN_OR_RETURN(const std::string file, ReadFile(argument));
    return Tensor::FromStrings({file});
  }
  ABSL_ASSIGN_OR_RETURN(const nlohmann::json list, ParseJson(argument));
  std::vector<std::string_view> texts;
  for (const nlohmann::json& text : list) {
    if (!text.is_string())
      return Invalid(Quote(argument), " is not a list of strings");
    texts.push_back(text.get_ref<const std::string&>());
  }
  return Tensor::FromStrings(texts);
}

absl::Status AddInput(const std::string& name, Tensor tensor,
                      InferRequest& request) {
  const auto earlier =
      std::ranges::find(request.inputs, name, &NamedTensor::name);
  if (earlier == request.inputs.end() ||
      earlier->tensor.dtype() != DType::kBytes ||
      tensor.dtype() != DType::kBytes) {
    request.inputs.push_back({name, std::move(tensor)});
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(
      earlier->tensor,
      Tensor::FromBytes(
          {DType::kBytes, {earlier->tensor.size() + tensor.size()}},
          absl::StrCat(earlier->tensor.bytes(), tensor.bytes())));
  return absl::OkStatus();
}

}  // namespace

InferRequest RequestFor(std::string_view model) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(model, absl::MaxSplits(':', 1));
  return {.model = parts.first, .version = parts.second};
}

absl::Status AddInputs(const ModelMetadata& metadata, Arguments arguments,
                       InferRequest& request) {
  const auto& ports = metadata.inputs;
  for (const std::string& argument : arguments) {
    const size_t equals = IsFile(argument) || IsList(argument)
                              ? std::string::npos
                              : argument.find('=');
    const bool named = equals != std::string::npos;
    const bool adds = ports.size() == 1 && request.inputs.size() == 1 &&
                      request.inputs[0].tensor.dtype() == DType::kBytes;
    const auto port =
        named ? std::ranges::find(ports, argument.substr(0, equals),
                                  &ModelMetadata::Port::name)
              : ports.begin() +
                    (adds ? 0 : std::min(request.inputs.size(), ports.size()));
    // Metadata leaves out optional inputs, so the server judges further names.
    const bool listed = port != ports.end();
    if (!listed && !(named && arguments.size() > ports.size())) {
      return Invalid(
          Quote(argument), " is for no input of ", request.model,
          ", which takes ",
          absl::StrJoin(ports, ", ", [](std::string* out, const auto& input) {
            *out += input.name;
          }));
    }
    const std::string name = listed ? port->name : argument.substr(0, equals);
    std::optional<DType> dtype;
    if (listed || name == "text_pair")
      dtype = listed ? port->type.dtype : DType::kBytes;
    absl::StatusOr<Tensor> tensor =
        ReadModelInput(named ? argument.substr(equals + 1) : argument, dtype);
    ABSL_RETURN_IF_ERROR(WithContext("input " + name, tensor.status()));
    ABSL_RETURN_IF_ERROR(AddInput(name, *std::move(tensor), request));
  }
  // A model with a batch axis takes a list as a column.
  for (auto& [name, tensor] : request.inputs) {
    const auto port =
        std::ranges::find(ports, name, &ModelMetadata::Port::name);
    if (port == ports.end() || port->type.dtype != DType::kBytes ||
        port->type.shape.size() != 2)
      continue;
    ABSL_ASSIGN_OR_RETURN(tensor,
                          Tensor::FromBytes({DType::kBytes, {tensor.size(), 1}},
                                            std::string(tensor.bytes())));
  }
  return absl::OkStatus();
}

absl::StatusOr<InferRequest> ReadInferRequest(const Client& client,
                                              std::string_view model,
                                              Arguments arguments) {
  InferRequest request = RequestFor(model);
  ABSL_ASSIGN_OR_RETURN(
      const ModelMetadata metadata,
      client.GetModelMetadata(request.model, request.version));
  ABSL_RETURN_IF_ERROR(AddInputs(metadata, arguments, request));
  return request;
}

}  // namespace tensord::client
