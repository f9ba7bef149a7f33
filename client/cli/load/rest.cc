#include "client/cli/load/rest.h"

#include <future>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/model_input.h"
#include "client/cpp/file.h"
#include "client/cpp/wire.h"

namespace tensord::client::load {
namespace {

absl::StatusOr<absl::Cord> CallAndWait(Line& line, const std::string& method,
                                       const absl::Cord& message) {
  std::promise<absl::StatusOr<absl::Cord>> reply;
  auto answered = reply.get_future();
  line.Send(method, message,
            [reply = std::move(reply)](
                const absl::StatusOr<absl::Cord>& got) mutable {
              reply.set_value(got);
            });
  return answered.get();
}

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    absl::ascii_isalnum(c) ? encoded.push_back(static_cast<char>(c))
                           : void(absl::StrAppendFormat(&encoded, "%%%02X", c));
  }
  return encoded;
}

// These two throw if the JSON is not as the protocol has it.
TensorType TypeIn(const nlohmann::json& tensor) {
  return {wire::ToDType(tensor.at("datatype").get<std::string>()).value(),
          tensor.at("shape").get<Shape>()};
}

absl::StatusOr<std::vector<NamedTensor>> OutputsIn(const std::string& body) {
  std::istringstream stream(body);
  nlohmann::json header;
  stream >> header;  // It stops where the tensors start.
  size_t next = stream.tellg();
  std::vector<NamedTensor> outputs;
  for (const nlohmann::json& output : header.at("outputs")) {
    const size_t size = output.at("parameters").at("binary_data_size");
    ABSL_ASSIGN_OR_RETURN(
        Tensor tensor,
        Tensor::FromBytes(TypeIn(output), body.substr(next, size)));
    outputs.push_back({output.at("name"), std::move(tensor)});
    next += size;
  }
  return outputs;
}

absl::Cord ToRestMessage(const InferRequest& request) {
  nlohmann::json header = {{"inputs", nlohmann::json::array()},
                           {"parameters", {{"binary_data_output", true}}}};
  absl::Cord body;
  for (const auto& [name, tensor] : request.inputs) {
    header["inputs"].push_back(
        {{"name", name},
         {"datatype", Info(tensor.dtype()).inference_name},
         {"shape", tensor.shape()},
         {"parameters", {{"binary_data_size", tensor.bytes().size()}}}});
    body.Append(wire::ShareElements(tensor));
  }
  const std::string json =
      header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string start = absl::StrCat(
      "Inference-Header-Content-Length: ", json.size(),
      "\r\nContent-Length: ", json.size() + body.size(), "\r\n\r\n", json);
  body.Prepend(start);
  return body;
}

}  // namespace

absl::StatusOr<nlohmann::json> GetJson(Line& line, const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const absl::Cord body,
                        CallAndWait(line, "GET " + path, absl::Cord("\r\n")));
  nlohmann::json json = nlohmann::json::parse(std::string(body), nullptr,
                                              /*allow_exceptions=*/false);
  if (!json.is_object()) return wire::BadReply(path, " is not a JSON object");
  return json;
}

absl::StatusOr<Target> RestTarget(Line& line, const RequestSpec& spec) try {
  InferRequest request = RequestFor(spec.model);
  ABSL_ASSIGN_OR_RETURN(const nlohmann::json described,
                        GetJson(line, ModelPath(request)));
  ModelMetadata metadata;
  for (const nlohmann::json& input : described.at("inputs"))
    metadata.inputs.push_back({input.at("name"), TypeIn(input)});
  ABSL_RETURN_IF_ERROR(AddInputs(metadata, spec.inputs, request));

  Target target = {.model = request.model,
                   .inputs = DescribeInputs(request),
                   .has_items = HasItems(request),
                   .method = "POST " + ModelPath(request) + "/infer",
                   .message = ToRestMessage(request)};
  ABSL_ASSIGN_OR_RETURN(target.http_reply,
                        CallAndWait(line, target.method, target.message));
  ABSL_ASSIGN_OR_RETURN(target.expected,
                        OutputsIn(std::string(target.http_reply)));
  return target;
} catch (const std::exception& error) {
  return wire::BadReply(error.what());
}

std::string ModelPath(const InferRequest& request) {
  return absl::StrCat("/v2/models/", PercentEncoded(request.model),
                      request.version.empty() ? "" : "/versions/",
                      PercentEncoded(request.version));
}

}  // namespace tensord::client::load
