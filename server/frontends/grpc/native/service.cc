#include "server/frontends/grpc/native/service.h"

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/formats/steps/steps.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::rpc::native {

// Turns the responses to one message's requests into its reply.
class Service::Responses {
 public:
  Responses(Form form, Exchange exchange, size_t count)
      : form_(form),
        exchange_(std::move(exchange)),
        members_(form == Form::kBatch ? count : 0),
        missing_(count) {}

  const Exchange& exchange() const { return exchange_; }

  // Once for each index, from any thread.
  void Set(size_t index, std::string_view id,
           absl::StatusOr<wire::Writer> response) {
    if (!response.ok()) {
      if (form_ == Form::kAlone) return exchange_.Fail(response.status());
      response = EncodeError(id, response.status());
    }
    if (form_ != Form::kBatch) return exchange_.Reply(*std::move(response));
    members_[index] = *std::move(response);
    if (--missing_ > 0) return;
    wire::Writer batch;
    for (wire::Writer& member : members_) {
      batch.Add(v1::RunBatchResponse::kResponsesFieldNumber, std::move(member));
    }
    exchange_.Reply(std::move(batch));
  }

 private:
  const Form form_;
  Exchange exchange_;
  std::vector<wire::Writer> members_;
  std::atomic<size_t> missing_;
};

class Service::RunTask final : public Task {
 public:
  RunTask(Service& service, Message message,
          std::shared_ptr<Responses> responses, size_t index)
      : service_(service),
        message_(std::move(message)),
        responses_(std::move(responses)),
        index_(index) {}

  // Decodes, plans and checks the request, and takes its share of `reply_room`.
  absl::StatusOr<std::shared_ptr<const Plan>> Prepare(
      wire::View bytes, wire::HeaderAllowance& allowance, int64_t& reply_room) {
    ABSL_RETURN_IF_ERROR(Decode(bytes, allowance, request_));
    ABSL_ASSIGN_OR_RETURN(plan_, service_.PlanFor(request_));
    std::string().swap(request_.recipe);  // No reservation covers it.
    ABSL_RETURN_IF_ERROR(request_.CheckElements(plan_->inputs()[0]));
    const int64_t reply_bytes = plan_->output_bytes() + extra_bytes();
    if (reply_bytes > reply_room) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "output: its ", reply_bytes,
          " bytes would take the reply over gRPC's limit of 2 GiB"));
    }
    reply_room -= reply_bytes;
    return plan_;
  }

  const Cancellation& cancellation() const override {
    return responses_->exchange().caller().cancellation();
  }

  int64_t extra_bytes() const override {
    return ExtraBytes(request_, plan_->outputs()[0]);
  }

  absl::Status ReadInputs(absl::Span<std::byte* const> buffers) override {
    const Message message = std::move(message_);
    return request_.ReadElements(plan_->inputs()[0], buffers[0]);
  }

  void Finish(absl::StatusOr<Result> result) override {
    RequestMetrics& metrics = *service_.metrics(request_.operation);
    if (result.ok()) metrics.Ran(result->queued, result->computing);
    absl::StatusOr<wire::Writer> response =
        result.ok()
            ? EncodeResult(request_, plan_->outputs()[0], *std::move(result))
            : result.status();
    responses_->exchange().Count(metrics, response.status());
    responses_->Set(index_, request_.id, std::move(response));
  }

 private:
  Service& service_;
  Message message_;
  const std::shared_ptr<Responses> responses_;
  const size_t index_;
  Request request_;
  std::shared_ptr<const Plan> plan_;
};

Service::Service(Executor& executor, Metrics& metrics) : executor_(executor) {
  int index = 0;
  for (const char* name :
       {"unknown", "pad", "reduce", "transpose", "pool", "chain"}) {
    metrics_[index++] = metrics.For("native", name);
  }
}

void Service::AddMethods(Methods& methods) {
  const auto run = [this](Form form) -> Method {
    return {.handle =
                [this, form](const Message& message, Exchange exchange) {
                  Run(form, message, std::move(exchange));
                },
            .streams = form == Form::kStream,
            .refusals = metrics(Operation::kUnknown)};
  };
  const std::string service = "/tensord.v1.TensorService/";
  methods[service + "Run"] = run(Form::kAlone);
  methods[service + "RunBatch"] = run(Form::kBatch);
  methods[service + "RunStream"] = run(Form::kStream);
  methods[service + "Explain"] = {
      .handle =
          [this](const Message& message, Exchange exchange) {
            absl::StatusOr<wire::Writer> response = Explain(message);
            if (!response.ok()) return exchange.Fail(response.status());
            exchange.Reply(*std::move(response));
          },
      .refusals = metrics(Operation::kUnknown)};
}

void Service::Run(Form form, const Message& message, Exchange exchange) {
  const wire::View whole(*message);
  const absl::StatusOr<std::vector<wire::View>> requests =
      form == Form::kBatch ? SplitBatch(whole) : std::vector{whole};
  if (!requests.ok()) {
    exchange.Count(*metrics(Operation::kUnknown), requests.status());
    return exchange.Fail(requests.status());
  }
  if (requests->empty()) return exchange.Reply({});

  const auto responses =
      std::make_shared<Responses>(form, std::move(exchange), requests->size());
  wire::HeaderAllowance allowance;
  int64_t reply_room = wire::kMaxElementBytes;
  Jobs jobs;
  for (size_t i = 0; i < requests->size(); ++i) {
    auto task = std::make_unique<RunTask>(*this, message, responses, i);
    auto plan = task->Prepare((*requests)[i], allowance, reply_room);
    if (plan.ok()) {
      executor_.Admit(*std::move(plan), std::move(task), jobs);
    } else {
      task->Finish(plan.status());
    }
  }
  executor_.Submit(std::move(jobs), /*pipelined=*/form == Form::kStream);
}

absl::StatusOr<wire::Writer> Service::Explain(const Message& message) {
  Request request;
  wire::HeaderAllowance allowance;
  ABSL_RETURN_IF_ERROR(Decode(wire::View(*message), allowance, request));
  ABSL_ASSIGN_OR_RETURN(const auto plan, PlanFor(request));
  if (!request.data.empty() || !request.values.empty()) {
    ABSL_RETURN_IF_ERROR(request.CheckElements(plan->inputs()[0]));
  }
  return EncodeStages(*plan);
}

absl::StatusOr<std::shared_ptr<const Plan>> Service::PlanFor(
    const Request& request) {
  // No encoded message starts with a zero byte, and the keys of models all do.
  std::shared_ptr<const Plan> plan = executor_.FindPlan(request.recipe);
  if (plan == nullptr) {
    v1::RunRequest recipe;
    if (!recipe.ParseFromString(request.recipe)) return wire::Malformed();
    ABSL_ASSIGN_OR_RETURN(const Graph graph,
                          GraphOfSteps(recipe, executor_.limits()));
    plan = executor_.AddPlan(request.recipe, graph);
  }
  const int64_t elements = plan->outputs()[0].elements();
  if (request.return_values && elements > kMaxReturnedValues) {
    return absl::ResourceExhaustedError(
        absl::StrCat("return_values: the result has ", elements,
                     " elements, over the limit of ", kMaxReturnedValues));
  }
  return plan;
}

}  // namespace tensord::rpc::native
