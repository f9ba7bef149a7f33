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
namespace {

class StepsRecipe final : public Recipe {
 public:
  explicit StepsRecipe(std::string encoded) : encoded_(std::move(encoded)) {}

  std::string Key() const override { return encoded_; }

  absl::StatusOr<Graph> Build(const Limits& limits) const override {
    v1::RunRequest request;
    if (!request.ParseFromString(encoded_)) return wire::Malformed();
    return GraphOfSteps(request, limits);
  }

 private:
  const std::string encoded_;  // See Request::recipe.
};

}  // namespace

// Turns the responses to one message's requests into its reply.
class Service::Responses {
 public:
  Responses(Form form, Exchange exchange, size_t count, int64_t message_bytes)
      : form_(form),
        message_bytes_(message_bytes),
        exchange_(std::move(exchange)),
        members_(form == Form::kBatch ? count : 0),
        missing_(count) {}

  Form form() const { return form_; }
  const Exchange& exchange() const { return exchange_; }
  int64_t message_bytes() const { return message_bytes_; }
  SharedReservation& message_reservation() { return message_reservation_; }

  // Takes room in the reply for one response's elements.
  absl::Status MakeRoom(int64_t bytes) {
    const int64_t total = reply_bytes_ += bytes;
    if (total <= wire::kMaxElementBytes) return absl::OkStatus();
    reply_bytes_ -= bytes;
    return absl::ResourceExhaustedError(
        absl::StrCat("output: its ", bytes,
                     " bytes would take the reply over gRPC's limit of 2 GiB"));
  }

  // Once for each index, from any thread.
  void Set(size_t index, std::string_view id,
           absl::StatusOr<wire::Writer> response) {
    if (!response.ok()) {
      if (form_ == Form::kAlone || form_ == Form::kExplain) {
        return exchange_.Fail(response.status());
      }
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
  const int64_t message_bytes_;
  Exchange exchange_;
  std::vector<wire::Writer> members_;
  std::atomic<size_t> missing_;
  std::atomic<int64_t> reply_bytes_ = 0;
  SharedReservation message_reservation_;
};

class Service::RunTask final : public Task {
 public:
  RunTask(Service& service, Message message,
          std::shared_ptr<Responses> responses, size_t index)
      : service_(service),
        message_(std::move(message)),
        responses_(std::move(responses)),
        index_(index) {}

  // Decodes the request, and returns its recipe.
  absl::StatusOr<std::string> Read(wire::View bytes,
                                   wire::HeaderAllowance& allowance) {
    ABSL_RETURN_IF_ERROR(Decode(bytes, allowance, request_));
    return std::move(request_.recipe);
  }

  Goal goal() const override {
    return responses_->form() == Form::kExplain ? Goal::kStages
                                                : Goal::kOutputs;
  }

  const Cancellation& cancellation() const override {
    return responses_->exchange().caller().cancellation();
  }

  int64_t message_bytes() const override { return responses_->message_bytes(); }
  SharedReservation& message_reservation() override {
    return responses_->message_reservation();
  }

  absl::StatusOr<int64_t> Accept(TensorTypes inputs,
                                 TensorTypes outputs) override {
    const int64_t elements = outputs[0].elements();
    if (request_.return_values && elements > kMaxReturnedValues) {
      return absl::ResourceExhaustedError(
          absl::StrCat("return_values: the result has ", elements,
                       " elements, over the limit of ", kMaxReturnedValues));
    }
    const bool explains = goal() == Goal::kStages;
    if (!explains || !request_.data.empty() || !request_.values.empty()) {
      ABSL_RETURN_IF_ERROR(request_.CheckElements(inputs[0]));
    }
    if (explains) return 0;
    const int64_t extra_bytes = ExtraBytes(request_, outputs[0]);
    ABSL_RETURN_IF_ERROR(
        responses_->MakeRoom(outputs[0].bytes() + extra_bytes));
    return extra_bytes;
  }

  absl::Status ReadInputs(absl::Span<const Tensor> inputs) override {
    const Message message = std::move(message_);
    return request_.ReadElements(inputs[0].type(), inputs[0].data());
  }

  void Finish(absl::StatusOr<Result> result) override {
    if (goal() == Goal::kStages) {
      if (!result.ok()) return responses_->Set(index_, "", result.status());
      return responses_->Set(index_, "", EncodeStages(result->stages));
    }
    RequestMetrics& metrics = *service_.metrics(request_.kind);
    if (result.ok()) metrics.Ran(result->timeline);
    const Timeline timeline = result.ok() ? result->timeline : Timeline();
    absl::StatusOr<wire::Writer> response =
        result.ok() ? EncodeResult(request_, *std::move(result))
                    : result.status();
    responses_->exchange().Count(metrics, response.status(), /*model=*/"",
                                 request_.id, timeline);
    responses_->Set(index_, request_.id, std::move(response));
  }

 private:
  Service& service_;
  Message message_;
  const std::shared_ptr<Responses> responses_;
  const size_t index_;
  Request request_;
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
            .refusals = metrics(StepsKind::kUnknown)};
  };
  const std::string service = "/tensord.v1.TensorService/";
  methods[service + "Run"] = run(Form::kAlone);
  methods[service + "RunBatch"] = run(Form::kBatch);
  methods[service + "RunStream"] = run(Form::kStream);
  methods[service + "Explain"] = run(Form::kExplain);
}

void Service::Run(Form form, const Message& message, Exchange exchange) {
  const wire::View whole(*message);
  const absl::StatusOr<std::vector<wire::View>> requests =
      form == Form::kBatch ? SplitBatch(whole) : std::vector{whole};
  if (!requests.ok()) {
    exchange.Count(*metrics(StepsKind::kUnknown), requests.status());
    return exchange.Fail(requests.status());
  }
  if (requests->empty()) return exchange.Reply({});

  const auto responses = std::make_shared<Responses>(
      form, std::move(exchange), requests->size(), whole.size());
  wire::HeaderAllowance allowance;
  Jobs jobs;
  for (size_t i = 0; i < requests->size(); ++i) {
    auto task = std::make_unique<RunTask>(*this, message, responses, i);
    absl::StatusOr<std::string> recipe = task->Read((*requests)[i], allowance);
    if (!recipe.ok()) {
      task->Finish(recipe.status());
    } else if (auto plan = executor_.plans().Find(*recipe)) {
      executor_.Admit(std::move(plan), std::move(task), jobs);
    } else {
      executor_.plans().Await(std::make_shared<StepsRecipe>(*std::move(recipe)),
                              std::move(task), jobs);
    }
  }
  executor_.Submit(std::move(jobs), /*pipelined=*/form == Form::kStream);
}

}  // namespace tensord::rpc::native
