#include "client/cli/load/workload.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/cli/elements.h"
#include "client/cli/input.h"
#include "client/cli/load/shared_region.h"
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

  Target target = {.expected = {{"", result.output}}};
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

absl::StatusOr<Target> MakeTarget(const Client& client, const RequestSpec& spec,
                                  Mode mode, bool shared_memory) {
  if (shared_memory && spec.model.empty()) {
    return Invalid("--shared-memory is for models, not native steps");
  }
  ABSL_ASSIGN_OR_RETURN(Target target,
                        spec.model.empty()
                            ? NativeTarget(client, spec, mode)
                            : ModelTarget(client, spec, mode, shared_memory));
  if (!spec.expect.empty()) {
    ABSL_RETURN_IF_ERROR(CheckAnswer(target, spec.expect));
  }
  target.message.Flatten();  // Each piece would cost something on every call.
  target.weight = spec.weight;
  return target;
}

}  // namespace

absl::Status AddTargets(const ClientOptions& options,
                        const std::vector<RequestSpec>& specs,
                        bool shared_memory, Workload& workload) {
  // Someone else's load on the server is no reason not to start.
  ClientOptions patient = options;
  patient.max_attempts = ClientOptions().max_attempts;
  ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(patient));

  std::map<std::string, int> groups;
  int64_t bytes = 0;
  for (const RequestSpec& spec : specs) {
    absl::StatusOr<Target> target =
        MakeTarget(client, spec, workload.mode, shared_memory);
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
