#include "client/cli/load/workload.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/elements.h"
#include "client/cli/input.h"
#include "client/cli/load/rest.h"
#include "client/cli/load/shared_region.h"
#include "client/cli/model_input.h"
#include "client/cli/step_syntax.h"
#include "client/cpp/client.h"
#include "client/cpp/file.h"
#include "client/cpp/wire.h"

namespace tensord::client::load {
namespace {

constexpr int64_t kMaxWorkloadBytes = int64_t{4} << 30;

absl::StatusOr<v1::RunRequest> NativeRequest(const RequestSpec& spec) {
  if (spec.json.empty()) {
    ABSL_ASSIGN_OR_RETURN(const auto steps, ParseSteps(spec.steps));
    ABSL_ASSIGN_OR_RETURN(const Tensor input, ReadInput(spec.inputs[0], {}));
    return wire::ToMessage(input, steps);
  }
  v1::RunRequest request;
  ABSL_RETURN_IF_ERROR(ParseMessage(spec.json, request));
  request.clear_return_values();
  v1::Tensor& input = *request.mutable_input();
  const std::optional<DType> dtype = wire::ToDType(input.dtype());
  if (dtype && input.data().empty() && input.values().empty()) {
    ABSL_ASSIGN_OR_RETURN(
        const Tensor elements,
        RandomTensor({*dtype, {input.shape().begin(), input.shape().end()}}));
    input.set_data(wire::ShareElements(elements));
  }
  return request;
}

absl::StatusOr<Target> NativeTarget(const Client& client,
                                    const RequestSpec& spec, Mode mode) {
  v1::RunBatchRequest batch;
  v1::RunRequest& request = *batch.add_requests();
  ABSL_ASSIGN_OR_RETURN(request, NativeRequest(spec));
  ABSL_ASSIGN_OR_RETURN(
      const auto response,
      wire::Call<v1::RunResponse>(client.channel(), wire::kRun, request, {}));
  ABSL_ASSIGN_OR_RETURN(const Result result, wire::ToResult(response));

  const v1::Tensor& input = request.input();
  const TensorType type = {wire::ToDType(input.dtype()).value(),
                           {input.shape().begin(), input.shape().end()}};
  Target target = {.inputs = ToString(type), .expected = {{"", result.output}}};
  if (mode == Mode::kBatch) {
    target.method = wire::kRunBatch;
    ABSL_ASSIGN_OR_RETURN(target.message, wire::Encode(batch));
  } else {
    target.method = mode == Mode::kStream ? wire::kRunStream : wire::kRun;
    ABSL_ASSIGN_OR_RETURN(target.message, wire::Encode(request));
  }
  return target;
}

absl::StatusOr<Target> ModelTarget(const Client& client,
                                   const RequestSpec& spec, Mode mode,
                                   bool shared_memory) {
  if (mode == Mode::kBatch) {
    return Invalid(
        "--mode=batch is for native steps; models have no such call");
  }
  ABSL_ASSIGN_OR_RETURN(const InferRequest request,
                        ReadInferRequest(client, spec.model, spec.inputs));
  Target target = {
      .model = request.model,
      .inputs = DescribeInputs(request),
      .has_items = HasItems(request),
      .method = wire::InferenceMethod(mode == Mode::kStream ? "ModelStreamInfer"
                                                            : "ModelInfer")};
  ABSL_ASSIGN_OR_RETURN(target.expected, client.Infer(request));
  if (shared_memory) {
    ABSL_ASSIGN_OR_RETURN(
        target.region, SharedRegion::Create(client, request, target.expected));
    target.message = target.region->message();
  } else {
    ABSL_ASSIGN_OR_RETURN(target.message, wire::Encode(request));
  }
  return target;
}

absl::Status CheckAnswer(const Target& target, const std::string& expect) {
  if (target.expected.empty()) return Invalid("the model has no outputs");
  const Tensor& got = target.expected[0].tensor;
  ABSL_ASSIGN_OR_RETURN(const Tensor want, ReadInput(expect, got.dtype()));
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return Invalid("the answer is ", ToString(got.type()), ", but ",
                   ToString(want.type()), " was expected");
  }
  const size_t same = std::ranges::mismatch(got.bytes(), want.bytes()).in1 -
                      got.bytes().begin();
  if (same == got.bytes().size()) return absl::OkStatus();
  const int64_t index = same / Info(got.dtype()).width;
  return Invalid("element ", index, " of the answer is ",
                 FormatElement(got, index), ", but ",
                 FormatElement(want, index), " was expected");
}

using TargetMaker = std::function<absl::StatusOr<Target>(const RequestSpec&)>;

absl::StatusOr<TargetMaker> OverGrpc(ClientOptions options, Mode mode,
                                     bool shared_memory) {
  // Someone else's load on the server is no reason not to start.
  options.max_attempts = ClientOptions().max_attempts;
  ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
  return [=](const RequestSpec& spec) -> absl::StatusOr<Target> {
    if (!spec.model.empty())
      return ModelTarget(client, spec, mode, shared_memory);
    if (shared_memory)
      return Invalid("--shared-memory is for models, not native steps");
    return NativeTarget(client, spec, mode);
  };
}

absl::StatusOr<TargetMaker> OverHttp(const ClientOptions& options, Mode mode,
                                     bool shared_memory) {
  if (mode != Mode::kUnary || shared_memory || options.max_attempts != 1) {
    return Invalid(
        "--mode, --shared-memory and --attempts are for gRPC, not HTTP");
  }
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Line> line, Line::Http(options));
  return [=](const RequestSpec& spec) -> absl::StatusOr<Target> {
    if (spec.model.empty())
      return Invalid("HTTP is for models, not native steps");
    return RestTarget(*line, spec);
  };
}

absl::StatusOr<Target> MakeTarget(const TargetMaker& make,
                                  const RequestSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(Target target, make(spec));
  if (!spec.expect.empty()) {
    ABSL_RETURN_IF_ERROR(CheckAnswer(target, spec.expect));
  }
  target.message.Flatten();  // Each piece would cost something on every call.
  target.weight = spec.weight;
  return target;
}

}  // namespace

std::string DescribeInputs(const InferRequest& request) {
  return absl::StrJoin(
      request.inputs, ", ", [](std::string* out, const NamedTensor& input) {
        absl::StrAppend(out, input.name, " ", ToString(input.tensor.type()));
        if (input.tensor.dtype() == DType::kBytes)
          absl::StrAppend(out, " of ", input.tensor.bytes().size(), " bytes");
      });
}

bool HasItems(const InferRequest& request) {
  return std::ranges::any_of(request.inputs, [](const NamedTensor& input) {
    return input.tensor.dtype() == DType::kBytes;
  });
}

absl::Status AddTargets(const ClientOptions& options,
                        const std::vector<RequestSpec>& specs,
                        bool shared_memory, Workload& workload) {
  ABSL_ASSIGN_OR_RETURN(
      const TargetMaker make,
      (IsHttp(options) ? OverHttp(options, workload.mode, shared_memory)
                       : OverGrpc(options, workload.mode, shared_memory)));
  std::map<std::string, int> groups;
  int64_t bytes = 0;
  for (const RequestSpec& spec : specs) {
    absl::StatusOr<Target> target = MakeTarget(make, spec);
    if (!target.ok()) {
      return spec.origin.empty() ? target.status()
                                 : WithContext(spec.origin, target.status());
    }
    bytes += target->message.size();
    for (const NamedTensor& output : target->expected) {
      bytes += output.tensor.bytes().size();
    }
    if (bytes > kMaxWorkloadBytes) {
      return Invalid(spec.origin, ": the requests and answers so far take ",
                     bytes, " bytes, above the limit of 4 GiB");
    }
    const auto [group, is_new] = groups.emplace(spec.name, groups.size());
    if (is_new) workload.names.push_back(spec.name);
    target->group = group->second;
    workload.targets.push_back(*std::move(target));
  }
  return absl::OkStatus();
}

}  // namespace tensord::client::load
