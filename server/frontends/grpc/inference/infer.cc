#include "server/frontends/grpc/inference/infer.h"

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "server/frontends/grpc/inference/codec.h"
#include "server/frontends/protocol/parameters.h"
#include "server/serving/inference/datatype.h"
#include "tensord/v1/explain.pb.h"

namespace tensord::rpc::oip {
namespace {

using ::inference::ModelInferResponse;
using ::inference::ModelStreamInferResponse;

constexpr size_t kUsualHeaderBytes = 512;

wire::Writer EncodeStages(const InferResponse& response) {
  v1::ExplainModelResponse message;
  message.set_model_version(absl::StrCat(response.version));
  for (const StageReport& report : response.stages) {
    v1::ExplainModelResponse::Stage& stage = *message.add_stages();
    stage.set_operation(report.operation);
    stage.set_implementation(report.implementation);
    for (const std::string& context : report.contexts) {
      stage.add_nodes(absl::StripSuffix(context, ": "));
    }
    stage.set_datatype(ProtocolName(report.result.dtype));
    stage.mutable_shape()->Assign(report.result.shape.begin(),
                                  report.result.shape.end());
    stage.set_bytes(report.cost.bytes);
    stage.set_work(report.cost.work);
    stage.set_time_ns(std::chrono::nanoseconds(report.time).count());
  }
  return wire::Writer(message);
}

class GrpcInferCall final : public InferCall {
 public:
  GrpcInferCall(Goal goal, bool streams, Message message, Exchange exchange)
      : goal_(goal),
        streams_(streams),
        message_(std::move(message)),
        exchange_(std::move(exchange)) {}

  // After an error, `request` holds as much as was read.
  absl::Status Read(protocol::SharedMemory& shared_memory,
                    InferRequest& request) {
    const wire::View bytes(*message_);
    const absl::Status decoded = Decode(bytes, allowance_, decoded_);
    const inference::ModelInferRequest& header = decoded_.header;
    request.goal = goal_;
    request.model = header.model_name();
    request.version = header.model_version();
    ABSL_RETURN_IF_ERROR(decoded);
    request.message_bytes = static_cast<int64_t>(bytes.size());
    // Measuring a parsed header is slow, and a usual one is not worth it.
    request.header_bytes = static_cast<int64_t>(
        allowance_.spent() > kUsualHeaderBytes ? header.SpaceUsedLong()
                                               : header.id().size());
    ABSL_RETURN_IF_ERROR(protocol::AddTensors(
        header,
        [&] { return shared_memory.For(exchange_.caller().is_local()); },
        request));
    return FindRawElements(request);
  }

  const Cancellation& cancellation() const override {
    return exchange_.caller().cancellation();
  }
  Clock::duration age() const override { return exchange_.age(); }

  absl::Status CheckElements(int input, const TensorType& type) override {
    if (decoded_.raw_inputs.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          elements_[input],
          DecodeContents(decoded_.contents[input], type.dtype, allowance_));
    }
    return elements_[input].CheckCount(type);
  }

  absl::StatusOr<int64_t> CheckStrings(int input, int64_t count) override {
    if (!decoded_.raw_inputs.empty()) return elements_[input].bytes();
    return MeasureStrings(decoded_.contents[input], count);
  }

  absl::Status ReadElements(int input, const TensorType& type,
                            std::byte* out) const override {
    if (decoded_.raw_inputs.empty() &&
        decoded_.header.inputs(input).datatype() == kBytesName) {
      return CopyStrings(decoded_.contents[input], out);
    }
    return elements_[input].Read(type, out);
  }

  void ReleaseMessage() override { message_ = nullptr; }

  absl::Status CheckReplySize(int64_t bytes) const override {
    if (bytes <= wire::kMaxElementBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("outputs: their ", bytes,
                     " bytes would take the reply over gRPC's limit of 2 GiB"));
  }

  void Count(RequestMetrics& metrics, const absl::Status& outcome,
             const Timeline& timeline) override {
    exchange_.Count(metrics, outcome, decoded_.header.model_name(),
                    decoded_.header.id(), timeline);
  }

  void Finish(absl::StatusOr<InferResponse> response) override {
    if (!response.ok()) return Fail(response.status());
    if (goal_ != Goal::kOutputs)
      return exchange_.Reply(EncodeStages(*response));
    wire::Writer reply = Encode(*response);
    if (!streams_) return exchange_.Reply(std::move(reply));
    wire::Writer wrapper;
    wrapper.Add(ModelStreamInferResponse::kInferResponseFieldNumber,
                std::move(reply));
    exchange_.Reply(std::move(wrapper));
  }

 private:
  // Each input that is not in shared memory has the next entry, if any has one.
  absl::Status FindRawElements(const InferRequest& request) {
    const auto& raw = decoded_.raw_inputs;
    size_t used = 0;
    for (const InferRequest::Input& input : request.inputs) {
      if (!decoded_.contents[elements_.size()].empty() &&
          (input.shared || !raw.empty())) {
        return Invalid(About("input", input.name), "contents cannot go with ",
                       input.shared ? "shared memory" : "raw_input_contents");
      }
      wire::Elements& elements = elements_.emplace_back();
      if (input.shared || raw.empty()) continue;
      if (used == raw.size()) {
        return Invalid(About("input", input.name),
                       "raw_input_contents has no entry left for it");
      }
      elements = wire::Elements::Raw(raw[used++]);
    }
    if (used == raw.size()) return absl::OkStatus();
    return Invalid("raw_input_contents: has ", raw.size(), " entries for ",
                   used, " inputs");
  }

  ModelInferResponse Header() const {
    ModelInferResponse header;
    header.set_id(decoded_.header.id());
    if (streams_) {
      (*header.mutable_parameters())["triton_final_response"].set_bool_param(
          true);
    }
    return header;
  }

  wire::Writer Encode(InferResponse& response) const {
    ModelInferResponse header = Header();
    header.set_model_name(response.model);
    header.set_model_version(absl::StrCat(response.version));
    for (int i = 0; i < std::ssize(response.outputs); ++i) {
      const auto& [name, type, elements, is_strings] = response.outputs[i];
      ModelInferResponse::InferOutputTensor& tensor = *header.add_outputs();
      tensor.set_name(name);
      tensor.set_datatype(response.outputs[i].datatype());
      tensor.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
      if (elements.data == nullptr && i < decoded_.header.outputs_size()) {
        *tensor.mutable_parameters() = decoded_.header.outputs(i).parameters();
      }
    }
    wire::Writer reply(header);
    reply.Hold(std::move(response.header));
    for (InferResponse::Output& output : response.outputs) {
      reply.Add(ModelInferResponse::kRawOutputContentsFieldNumber,
                std::move(output.elements));
    }
    return reply;
  }

  void Fail(const absl::Status& why) {
    if (!streams_ ||
        absl::EqualsIgnoreCase(exchange_.caller().header("triton_grpc_error"),
                               "true")) {
      return exchange_.Fail(why);
    }
    ModelStreamInferResponse response;
    response.set_error_message(why.message());
    *response.mutable_infer_response() = Header();
    exchange_.Reply(wire::Writer(response));
  }

  const Goal goal_;
  const bool streams_;
  Message message_;
  Exchange exchange_;
  wire::HeaderAllowance allowance_;
  Request decoded_;
  absl::InlinedVector<wire::Elements, 2> elements_;  // For each input.
};

}  // namespace

void AddInferMethods(const InferenceService& service,
                     protocol::SharedMemory& shared_memory, Methods& methods) {
  const auto method = [&](Goal goal, bool streams) -> Method {
    const auto handle = [&service, &shared_memory, goal, streams](
                            Message message, Exchange exchange) {
      auto call = std::make_unique<GrpcInferCall>(
          goal, streams, std::move(message), std::move(exchange));
      InferRequest request;
      if (absl::Status why = call->Read(shared_memory, request); !why.ok()) {
        return service.Refuse(std::move(request), std::move(call),
                              std::move(why));
      }
      service.Infer(std::move(request), std::move(call), /*pipelined=*/streams);
    };
    return {
        .handle = handle, .streams = streams, .refusals = service.unknown()};
  };
  methods[absl::StrCat(kService, "ModelInfer")] = method(Goal::kOutputs, false);
  methods[absl::StrCat(kService, "ModelStreamInfer")] =
      method(Goal::kOutputs, /*streams=*/true);
  methods["/tensord.v1.ExplainService/ExplainModel"] =
      method(Goal::kStages, false);
  methods["/tensord.v1.ExplainService/TimeModel"] =
      method(Goal::kTimedStages, false);
}

}  // namespace tensord::rpc::oip
