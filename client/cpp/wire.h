// Messages to bytes and back, for the library and the load generator.

#ifndef TENSORD_CLIENT_CPP_WIRE_H_
#define TENSORD_CLIENT_CPP_WIRE_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/channel.h"
#include "client/cpp/client.h"
#include "client/cpp/models.h"
#include "client/cpp/tensor.h"
#include "google/protobuf/message_lite.h"
#include "tensord/v1/tensord.pb.h"

namespace inference {
class ModelInferRequest;
}  // namespace inference

namespace tensord::client::wire {

inline constexpr char kRun[] = "/tensord.v1.TensorService/Run";
inline constexpr char kRunBatch[] = "/tensord.v1.TensorService/RunBatch";
inline constexpr char kRunStream[] = "/tensord.v1.TensorService/RunStream";
inline constexpr char kExplain[] = "/tensord.v1.TensorService/Explain";
inline constexpr char kCheckHealth[] = "/grpc.health.v1.Health/Check";

// The full name of a method of the Open Inference Protocol.
inline std::string InferenceMethod(std::string_view name) {
  return absl::StrCat("/inference.GRPCInferenceService/", name);
}

// Both share the tensors' elements.
v1::RunRequest ToMessage(const Tensor& input, absl::Span<const v1::Step> steps);
absl::StatusOr<absl::Cord> Encode(const InferRequest& request);

inference::ModelInferRequest WithoutElements(const InferRequest& request);

// The output, or the error in its place.
absl::StatusOr<Result> ToResult(const v1::RunResponse& response);

inline std::optional<DType> ToDType(v1::DataType type) {
  return FindDType([&](const DTypeInfo& info) {
    return static_cast<int>(info.dtype) == type;
  });
}

// From its name in the inference protocol.
inline std::optional<DType> ToDType(std::string_view name) {
  if (name == kBytesInfo.inference_name) return DType::kBytes;
  return FindDType(
      [&](const DTypeInfo& info) { return info.inference_name == name; });
}

// The tensor's own memory, which the cord keeps alive.
inline absl::Cord ShareElements(const Tensor& tensor) {
  return absl::MakeCordFromExternal(tensor.bytes(), [tensor] {});
}

// The message, sharing its cord fields, followed by `more_fields`.
inline absl::StatusOr<absl::Cord> Encode(
    const google::protobuf::MessageLite& message,
    const absl::Cord& more_fields = {}) {
  const size_t size = message.ByteSizeLong() + more_fields.size();
  if (size > kMaxBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "a request of ", size, " bytes is above Protobuf's limit of 2 GiB"));
  }
  absl::Cord bytes = message.SerializeAsCord();
  bytes.Append(more_fields);
  return bytes;
}

// Passes on a failed call's error.
template <typename Message>
absl::StatusOr<Message> Decode(const absl::StatusOr<absl::Cord>& reply) {
  ABSL_RETURN_IF_ERROR(reply.status());
  Message message;
  if (!message.ParseFromString(*reply)) {
    return absl::InternalError(
        absl::StrCat("the server's reply is not a ", message.GetTypeName()));
  }
  return message;
}

template <typename Response>
absl::StatusOr<Response> Call(Channel& channel, const std::string& method,
                              const google::protobuf::MessageLite& request,
                              const CallOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const absl::Cord bytes, Encode(request));
  return Decode<Response>(channel.Call(method, bytes, options));
}

// For a reply that parses, but breaks the protocol's rules.
template <typename... Pieces>
absl::Status BadReply(const Pieces&... pieces) {
  return absl::InternalError(
      absl::StrCat("bad reply from the server: ", pieces...));
}

}  // namespace tensord::client::wire

#endif  // TENSORD_CLIENT_CPP_WIRE_H_
