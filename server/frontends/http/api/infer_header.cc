#include "server/frontends/http/api/infer_header.h"

#include <string>

#include "absl/status/status_macros.h"
#include "server/serving/inference/request.h"

namespace tensord::http {
namespace {

using ParameterMap =
    google::protobuf::Map<std::string, inference::InferParameter>;

// Of all that is not data, as for gRPC.
constexpr size_t kMaxHeaderBytes = 1 << 20;

class HeaderReader {
 public:
  absl::StatusOr<InferHeader> Read(JsonObject json) && {
    ABSL_ASSIGN_OR_RETURN(const auto id,
                          Optional<std::string_view>(json, "id"));
    ABSL_RETURN_IF_ERROR(Keep(id.value_or(""), *header_.fields.mutable_id()));
    ABSL_ASSIGN_OR_RETURN(
        const auto binary,
        ReadParameters<bool>(json, "binary_data_output",
                             *header_.fields.mutable_parameters()));
    header_.binary_by_default = binary.value_or(false);
    ABSL_RETURN_IF_ERROR(Required<JsonArray>(json, "inputs").status());
    ABSL_RETURN_IF_ERROR(ForEachTensor(json, "input", &HeaderReader::AddInput));
    ABSL_RETURN_IF_ERROR(
        ForEachTensor(json, "output", &HeaderReader::AddOutput));
    return std::move(header_);
  }

 private:
  absl::Status Spend(size_t bytes) {
    return CheckLimit("bytes besides the data", spent_ += bytes,
                      kMaxHeaderBytes);
  }

  absl::Status Keep(std::string_view text, std::string& out) {
    ABSL_RETURN_IF_ERROR(Spend(text.size()));
    out = text;
    return absl::OkStatus();
  }

  absl::Status ForEachTensor(
      JsonObject json, const std::string& side,
      absl::Status (HeaderReader::*add)(JsonObject, std::string_view)) {
    const std::string key = side + "s";
    ABSL_ASSIGN_OR_RETURN(const auto list, Optional<JsonArray>(json, key));
    if (!list) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(CheckLimit(key, list->size(), kMaxPorts));
    for (const Json item : *list) {
      ABSL_ASSIGN_OR_RETURN(const JsonObject tensor,
                            As<JsonObject>("an " + side, item));
      ABSL_ASSIGN_OR_RETURN(const auto name,
                            Required<std::string_view>(tensor, "name"),
                            _.SetPrepend() << key << ": ");
      ABSL_RETURN_IF_ERROR((this->*add)(tensor, name)).SetPrepend()
          << About(side, name);
    }
    return absl::OkStatus();
  }

  absl::Status AddInput(JsonObject json, std::string_view name) {
    auto& tensor = *header_.fields.add_inputs();
    InferHeader::Input& input = header_.inputs.emplace_back();
    ABSL_RETURN_IF_ERROR(Keep(name, *tensor.mutable_name()));
    ABSL_ASSIGN_OR_RETURN(const auto datatype,
                          Required<std::string_view>(json, "datatype"));
    ABSL_RETURN_IF_ERROR(Keep(datatype, *tensor.mutable_datatype()));
    ABSL_ASSIGN_OR_RETURN(const JsonArray shape,
                          Required<JsonArray>(json, "shape"));
    ABSL_RETURN_IF_ERROR(Spend(shape.size() * sizeof(int64_t)));
    for (const Json length : shape) {
      ABSL_ASSIGN_OR_RETURN(*tensor.mutable_shape()->Add(),
                            As<int64_t>("a length in shape", length));
    }
    ABSL_ASSIGN_OR_RETURN(input.binary_size, ReadParameters<int64_t>(
                                                 json, "binary_data_size",
                                                 *tensor.mutable_parameters()));
    ABSL_ASSIGN_OR_RETURN(input.data, Optional<Json>(json, "data"));
    if (input.data.has_value() + input.binary_size.has_value() +
            tensor.parameters().contains("shared_memory_region") !=
        1) {
      return Invalid(
          "needs exactly one of data, binary_data_size and "
          "shared_memory_region");
    }
    return absl::OkStatus();
  }

  absl::Status AddOutput(JsonObject json, std::string_view name) {
    auto& tensor = *header_.fields.add_outputs();
    ABSL_RETURN_IF_ERROR(Keep(name, *tensor.mutable_name()));
    ABSL_ASSIGN_OR_RETURN(const auto binary,
                          ReadParameters<bool>(json, "binary_data",
                                               *tensor.mutable_parameters()));
    header_.binary_outputs.push_back(
        binary.value_or(header_.binary_by_default));
    return absl::OkStatus();
  }

  // Returns the one called `own`, and keeps the others.
  template <typename T>
  absl::StatusOr<std::optional<T>> ReadParameters(JsonObject json,
                                                  std::string_view own,
                                                  ParameterMap& out) {
    ABSL_ASSIGN_OR_RETURN(const auto parameters,
                          Optional<JsonObject>(json, "parameters"));
    if (!parameters) return std::optional<T>();
    for (const auto [key, value] : *parameters) {
      if (key == own || value.is_null()) continue;
      ABSL_RETURN_IF_ERROR(
          Spend(key.size() + sizeof(ParameterMap::value_type)));
      ABSL_RETURN_IF_ERROR(Convert(value, out[key]));
    }
    return Optional<T>(*parameters, own);
  }

  // A list or an object leaves it unset.
  absl::Status Convert(Json value, inference::InferParameter& out) {
    using enum simdjson::dom::element_type;
    if (value.type() == STRING)
      return Keep(value.get_string().value_unsafe(),
                  *out.mutable_string_param());
    if (value.type() == BOOL)
      out.set_bool_param(value.get_bool().value_unsafe());
    if (value.type() == INT64)
      out.set_int64_param(value.get_int64().value_unsafe());
    if (value.type() == UINT64)
      out.set_uint64_param(value.get_uint64().value_unsafe());
    if (value.type() == DOUBLE)
      out.set_double_param(value.get_double().value_unsafe());
    return absl::OkStatus();
  }

  InferHeader header_;
  size_t spent_ = 0;
};

}  // namespace

absl::StatusOr<InferHeader> InferHeader::Read(JsonObject json) {
  return HeaderReader().Read(json);
}

}  // namespace tensord::http
