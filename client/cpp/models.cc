// The client's calls in the Open Inference Protocol.

#include "client/cpp/models.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "client/cpp/client.h"
#include "client/cpp/file.h"
#include "client/cpp/wire.h"
#include "google/protobuf/io/coded_stream.h"
#include "inference/inference.pb.h"

namespace tensord::client {
namespace {

// Generated code would copy the elements into a string and then out again, so
// this one field is written by hand.
void AppendRawInput(const Tensor& tensor, absl::Cord& fields) {
  constexpr int kLengthDelimited = 2;
  uint8_t prefix[11] = {
      inference::ModelInferRequest::kRawInputContentsFieldNumber << 3 |
      kLengthDelimited};
  const uint8_t* end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
          tensor.bytes().size(), prefix + 1);
  fields.Append(
      std::string_view(reinterpret_cast<const char*>(prefix), end - prefix));
  fields.Append(wire::ShareElements(tensor));
}

// Of an output or its metadata.
template <typename Message>
absl::StatusOr<TensorType> ProtocolTypeOf(const Message& message) {
  const std::optional<DType> dtype = wire::ToDType(message.datatype());
  if (!dtype) {
    return absl::UnimplementedError(
        absl::StrCat("tensor ", Quote(message.name()),
                     " has the unsupported type ", Quote(message.datatype())));
  }
  return TensorType{*dtype, {message.shape().begin(), message.shape().end()}};
}

template <typename Messages>
absl::StatusOr<std::vector<ModelMetadata::Port>> ToPorts(
    const Messages& messages) {
  std::vector<ModelMetadata::Port> ports;
  for (const auto& message : messages) {
    ABSL_ASSIGN_OR_RETURN(TensorType type, ProtocolTypeOf(message));
    ports.push_back({message.name(), std::move(type)});
  }
  return ports;
}

}  // namespace

inference::ModelInferRequest wire::WithoutElements(
    const InferRequest& request) {
  inference::ModelInferRequest message;
  message.set_model_name(request.model);
  message.set_model_version(request.version);
  for (const auto& [name, tensor] : request.inputs) {
    auto& input = *message.add_inputs();
    input.set_name(name);
    input.set_datatype(Info(tensor.dtype()).inference_name);
    input.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
  }
  for (const std::string& name : request.outputs) {
    message.add_outputs()->set_name(name);
  }
  auto& parameters = *message.mutable_parameters();
  if (request.top != 0)
    parameters["tensord_classification"].set_int64_param(request.top);
  if (!request.prompt_name.empty())
    parameters["prompt_name"].set_string_param(request.prompt_name);
  if (!request.truncate) parameters["truncate"].set_bool_param(false);
  return message;
}

absl::StatusOr<absl::Cord> wire::Encode(const InferRequest& request) {
  absl::Cord raw_inputs;
  for (const NamedTensor& input : request.inputs) {
    AppendRawInput(input.tensor, raw_inputs);
  }
  return Encode(WithoutElements(request), raw_inputs);
}

absl::StatusOr<std::vector<NamedTensor>> Client::Infer(
    const InferRequest& request, const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(const absl::Cord bytes, wire::Encode(request));
  ABSL_ASSIGN_OR_RETURN(
      auto response, wire::Decode<inference::ModelInferResponse>(channel_->Call(
                         wire::InferenceMethod("ModelInfer"), bytes, options)));
  if (response.raw_output_contents_size() != response.outputs_size()) {
    return wire::BadReply(response.outputs_size(), " outputs with ",
                          response.raw_output_contents_size(), " raw contents");
  }
  std::vector<NamedTensor> outputs;
  for (int i = 0; i < response.outputs_size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(TensorType type, ProtocolTypeOf(response.outputs(i)));
    absl::StatusOr<Tensor> tensor = Tensor::FromBytes(
        std::move(type), std::move(*response.mutable_raw_output_contents(i)));
    if (!tensor.ok()) return wire::BadReply(tensor.status().message());
    outputs.push_back({response.outputs(i).name(), *std::move(tensor)});
  }
  return outputs;
}

absl::StatusOr<ModelMetadata> Client::GetModelMetadata(
    const std::string& model, const std::string& version,
    const CallOptions& options) const {
  inference::ModelMetadataRequest request;
  request.set_name(model);
  request.set_version(version);
  ABSL_ASSIGN_OR_RETURN(
      const auto response,
      wire::Call<inference::ModelMetadataResponse>(
          *channel_, wire::InferenceMethod("ModelMetadata"), request, options));
  ModelMetadata metadata = {
      .name = response.name(),
      .versions = {response.versions().begin(), response.versions().end()},
      .platform = response.platform()};
  ABSL_ASSIGN_OR_RETURN(metadata.inputs, ToPorts(response.inputs()));
  ABSL_ASSIGN_OR_RETURN(metadata.outputs, ToPorts(response.outputs()));
  return metadata;
}

absl::StatusOr<std::vector<ModelIndexEntry>> Client::ListModels(
    const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        wire::Call<inference::RepositoryIndexResponse>(
                            *channel_, wire::InferenceMethod("RepositoryIndex"),
                            inference::RepositoryIndexRequest(), options));
  std::vector<ModelIndexEntry> models;
  for (const auto& model : response.models()) {
    models.push_back(
        {model.name(), model.version(), model.state(), model.reason()});
  }
  return models;
}

}  // namespace tensord::client
