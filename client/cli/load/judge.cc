#include "client/cli/load/judge.h"

#include <algorithm>
#include <utility>

#include "client/cpp/wire.h"
#include "inference/inference.pb.h"

namespace tensord::client::load {
namespace {

bool Matches(const v1::RunResponse& response, const Target& target) {
  const Tensor& want = target.expected[0].tensor;
  const v1::Tensor& got = response.output();
  return got.dtype() == static_cast<int>(want.dtype()) &&
         std::ranges::equal(got.shape(), want.shape()) &&
         got.data() == want.bytes();
}

bool Matches(const inference::ModelInferResponse& response,
             const Target& target) {
  if (response.outputs_size() != target.expected.size()) return false;
  for (int i = 0; i < response.outputs_size(); ++i) {
    const auto& [name, want] = target.expected[i];
    const auto& got = response.outputs(i);
    if (got.name() != name ||
        got.datatype() != Info(want.dtype()).inference_name ||
        !std::ranges::equal(got.shape(), want.shape())) {
      return false;
    }
    if (target.region == nullptr &&
        (i >= response.raw_output_contents_size() ||
         response.raw_output_contents(i) != want.bytes())) {
      return false;
    }
  }
  return true;
}

Outcome ToOutcome(const v1::RunResponse& response, const Target& target,
                  bool check) {
  if (response.has_error()) return {wire::ToResult(response).status()};
  return {.wrong = check && !Matches(response, target),
          .batch_size = response.stats().batch_size(),
          .queue = absl::Nanoseconds(response.stats().queue_ns()),
          .compute = absl::Nanoseconds(response.stats().compute_ns())};
}

Outcome ToOutcome(const inference::ModelInferResponse& response,
                  const Target& target, bool check) {
  return {.wrong = check && !Matches(response, target)};
}

Outcome ToOutcome(const inference::ModelStreamInferResponse& response,
                  const Target& target, bool check) {
  // This protocol gives a stream's errors no code.
  if (!response.error_message().empty()) {
    return {absl::UnknownError(response.error_message())};
  }
  return ToOutcome(response.infer_response(), target, check);
}

template <typename Response>
Outcome JudgeOne(const absl::StatusOr<absl::Cord>& reply, const Target& target,
                 bool check) {
  const auto response = wire::Decode<Response>(reply);
  return response.ok() ? ToOutcome(*response, target, check)
                       : Outcome{response.status()};
}

std::vector<Outcome> JudgeBatch(const absl::StatusOr<absl::Cord>& reply,
                                absl::Span<const Target* const> sent,
                                bool check) {
  auto batch = wire::Decode<v1::RunBatchResponse>(reply);
  if (batch.ok() && batch->responses_size() != sent.size()) {
    batch = wire::BadReply(batch->responses_size(), " responses to ",
                           sent.size(), " requests");
  }
  std::vector<Outcome> outcomes(sent.size(), {batch.status()});
  for (int i = 0; batch.ok() && i < batch->responses_size(); ++i) {
    outcomes[i] = ToOutcome(batch->responses(i), *sent[i], check);
  }
  return outcomes;
}

}  // namespace

std::vector<Outcome> Judge(const Workload& workload,
                           absl::Span<const Target* const> sent,
                           const absl::StatusOr<absl::Cord>& reply) {
  const bool check = workload.check;
  if (workload.mode == Mode::kBatch) return JudgeBatch(reply, sent, check);
  const Target& target = *sent[0];
  if (!target.http_reply.empty())
    return {
        {reply.status(), check && reply.ok() && *reply != target.http_reply}};
  if (target.model.empty()) {
    return {JudgeOne<v1::RunResponse>(reply, target, check)};
  }
  if (workload.mode == Mode::kUnary) {
    return {JudgeOne<inference::ModelInferResponse>(reply, target, check)};
  }
  return {JudgeOne<inference::ModelStreamInferResponse>(reply, target, check)};
}

}  // namespace tensord::client::load
