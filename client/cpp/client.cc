#include "client/cpp/client.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "client/cpp/wire.h"
#include "google/protobuf/wrappers.pb.h"

namespace tensord::client {
namespace {

constexpr char kRetryAfter[] = "tensord.v1/retry-after";

v1::RunRequest TypeAndSteps(const TensorType& type, Steps steps) {
  v1::RunRequest request;
  v1::Tensor& input = *request.mutable_input();
  input.set_dtype(static_cast<v1::DataType>(type.dtype));
  input.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
  if (type.quantization) {
    input.mutable_quantization()->set_scale(type.quantization->scale);
    input.mutable_quantization()->set_zero_point(type.quantization->zero_point);
  }
  for (const v1::Step& step : steps) *request.add_steps() = step;
  return request;
}

// Of a tensor or a stage.
template <typename Message>
absl::StatusOr<TensorType> TypeOf(const Message& message) {
  const std::optional<DType> dtype = wire::ToDType(message.dtype());
  if (!dtype) return wire::BadReply("unknown dtype ", message.dtype());
  return TensorType{*dtype, {message.shape().begin(), message.shape().end()}};
}

absl::Status ToStatus(const v1::Error& error) {
  if (error.code() == 0) return wire::BadReply("an error without a code");
  absl::Status status(static_cast<absl::StatusCode>(error.code()),
                      error.message());
  if (absl::IsUnavailable(status)) {
    status.SetPayload(kRetryAfter,
                      absl::Cord(absl::FormatDuration(
                          absl::Milliseconds(error.retry_after_ms()))));
  }
  return status;
}

using Results = std::vector<absl::StatusOr<Result>>;

// Sends the requests at `indices` in one call, and stores their results.
absl::Status RunSome(Channel& channel, absl::Span<const Request> requests,
                     absl::Span<const size_t> indices, absl::Time deadline,
                     Results& results) {
  v1::RunBatchRequest batch;
  for (const size_t i : indices) {
    *batch.add_requests() =
        wire::ToMessage(requests[i].input, requests[i].steps);
  }
  ABSL_ASSIGN_OR_RETURN(const auto reply,
                        wire::Call<v1::RunBatchResponse>(
                            channel, wire::kRunBatch, batch, {deadline}));
  if (reply.responses_size() != indices.size()) {
    return wire::BadReply(reply.responses_size(), " responses to ",
                          indices.size(), " requests");
  }
  for (int i = 0; i < reply.responses_size(); ++i) {
    results[indices[i]] = wire::ToResult(reply.responses(i));
  }
  return absl::OkStatus();
}

}  // namespace

v1::RunRequest wire::ToMessage(const Tensor& input, Steps steps) {
  v1::RunRequest request = TypeAndSteps(input.type(), steps);
  request.mutable_input()->set_data(ShareElements(input));
  return request;
}

absl::StatusOr<Result> wire::ToResult(const v1::RunResponse& response) {
  if (response.has_error()) return ToStatus(response.error());
  const v1::Tensor& output = response.output();
  ABSL_ASSIGN_OR_RETURN(TensorType type, TypeOf(output));
  if (output.has_quantization()) {
    type.quantization = {output.quantization().scale(),
                         output.quantization().zero_point()};
  }
  absl::StatusOr<Tensor> tensor =
      Tensor::FromBytes(std::move(type), std::string(output.data()));
  if (!tensor.ok()) return BadReply(tensor.status().message());
  return Result{*std::move(tensor), response.stats()};
}

std::optional<absl::Duration> RetryAfter(const absl::Status& status) {
  const std::optional<absl::Cord> hint = status.GetPayload(kRetryAfter);
  absl::Duration wait;
  if (hint && absl::ParseDuration(std::string(*hint), &wait)) return wait;
  return std::nullopt;
}

absl::StatusOr<Client> Client::Create(const ClientOptions& options) {
  ABSL_ASSIGN_OR_RETURN(auto channel, Channel::Create(options));
  return Client(std::move(channel));
}

absl::Status Stream::Send(const Tensor& input, Steps steps) {
  ABSL_ASSIGN_OR_RETURN(const absl::Cord request,
                        wire::Encode(wire::ToMessage(input, steps)));
  if (bytes_->Write(request)) return absl::OkStatus();
  return absl::FailedPreconditionError("the stream is closed or has ended");
}

absl::StatusOr<Result> Stream::Receive() {
  const absl::StatusOr<absl::Cord> reply = bytes_->Read();
  ended_ = !reply.ok();
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        wire::Decode<v1::RunResponse>(reply));
  return wire::ToResult(response);
}

absl::StatusOr<Result> Client::Run(const Tensor& input, Steps steps,
                                   const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(
      const auto response,
      wire::Call<v1::RunResponse>(*channel_, wire::kRun,
                                  wire::ToMessage(input, steps), options));
  return wire::ToResult(response);
}

absl::StatusOr<std::vector<absl::StatusOr<Result>>> Client::RunBatch(
    absl::Span<const Request> requests, const CallOptions& options) const {
  const absl::Time deadline =
      options.deadline.value_or(absl::Now() + channel_->options().timeout);
  Results results(requests.size());
  std::vector<size_t> pending(requests.size());
  std::iota(pending.begin(), pending.end(), 0);
  ABSL_RETURN_IF_ERROR(
      RunSome(*channel_, requests, pending, deadline, results));

  for (int attempt = 1; attempt < channel_->options().max_attempts; ++attempt) {
    absl::Duration wait;
    std::erase_if(pending, [&](size_t i) {
      const auto hint = RetryAfter(results[i].status());
      wait = std::max(wait, hint.value_or(wait));
      return !hint;
    });
    if (pending.empty() || absl::Now() + wait >= deadline) break;
    absl::SleepFor(wait);
    // If this call fails as a whole, the answers so far still stand.
    if (!RunSome(*channel_, requests, pending, deadline, results).ok()) break;
  }
  return results;
}

Stream Client::OpenStream(const CallOptions& options) const {
  return Stream(channel_->Open(wire::kRunStream, options));
}

absl::StatusOr<std::vector<Stage>> Client::Explain(
    const TensorType& input, Steps steps, const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(
      const auto response,
      wire::Call<v1::ExplainResponse>(*channel_, wire::kExplain,
                                      TypeAndSteps(input, steps), options));
  std::vector<Stage> stages;
  for (const v1::ExplainResponse::Stage& stage : response.stages()) {
    ABSL_ASSIGN_OR_RETURN(TensorType output, TypeOf(stage));
    stages.push_back({stage.implementation(), std::move(output)});
  }
  return stages;
}

absl::Status Client::CheckHealth(const CallOptions& options) const {
  // An empty request asks about the whole server. The response is one number
  // in field 1, just as an Int32Value is.
  constexpr int kServing = 1;
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        wire::Decode<google::protobuf::Int32Value>(
                            channel_->Call(wire::kCheckHealth, {}, options)));
  if (response.value() == kServing) return absl::OkStatus();
  return absl::UnavailableError("the server is up, but not serving");
}

}  // namespace tensord::client
