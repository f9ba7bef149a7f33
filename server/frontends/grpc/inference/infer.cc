#include "server/frontends/grpc/inference/infer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "server/frontends/grpc/inference/binding.h"
#include "server/frontends/grpc/inference/codec.h"
#include "server/frontends/grpc/inference/planning.h"

namespace tensord::rpc::oip {
namespace {

using ::inference::ModelInferResponse;
using ::inference::ModelStreamInferResponse;

constexpr size_t kUsualHeaderBytes = 512;

struct Context {
  Executor& executor;
  const Repository& repository;
  SharedMemory& shared_memory;
  std::shared_ptr<RequestMetrics> unknown;
};

// Whether kernels may work on the client's own memory. The client can change it
// at any moment, so what could serve as an index is copied.
bool CanUseInPlace(const std::optional<RegionSpan>& span, DType dtype) {
  return span && span->size > 0 && dtype != DType::kInt32 &&
         dtype != DType::kInt64 &&
         reinterpret_cast<uintptr_t>(span->data()) % Width(dtype) == 0;
}

class InferTask final : public Task {
 public:
  InferTask(const Context& context, bool streams, Message message,
            Exchange exchange)
      : context_(context),
        streams_(streams),
        message_(std::move(message)),
        exchange_(std::move(exchange)) {}

  absl::StatusOr<std::shared_ptr<const Plan>> Prepare() {
    wire::HeaderAllowance allowance;
    ABSL_RETURN_IF_ERROR(Decode(wire::View(*message_), allowance, request_));
    ABSL_ASSIGN_OR_RETURN(
        served_, context_.repository.Find(request_.header.model_name(),
                                          request_.header.model_version()));
    ABSL_ASSIGN_OR_RETURN(
        binding_, Bind(request_, *served_, allowance, [&] {
          return context_.shared_memory.For(exchange_.caller());
        }));
    // Measuring a parsed header is slow, and a usual one is not worth it.
    header_bytes_ = allowance.spent() > kUsualHeaderBytes
                        ? request_.header.SpaceUsedLong()
                        : request_.header.id().size();
    ABSL_RETURN_IF_ERROR(CheckRegions());
    ABSL_ASSIGN_OR_RETURN(plan_,
                          PlanFor(*served_, binding_, context_.executor));
    ABSL_RETURN_IF_ERROR(FitOutputs());
    return plan_;
  }

  const Cancellation& cancellation() const override {
    return exchange_.caller().cancellation();
  }

  int64_t extra_bytes() const override { return header_bytes_; }

  const std::byte* InputInPlace(int index) const override {
    const Binding::Input& input = binding_.inputs[index];
    if (!CanUseInPlace(input.shared, input.type.dtype)) return nullptr;
    for (const Binding::Output& output : binding_.outputs) {
      if (output.shared && output.shared->Overlaps(*input.shared)) {
        return nullptr;
      }
    }
    return input.shared->data();
  }

  std::byte* OutputInPlace(int index) const override {
    const std::optional<RegionSpan>& shared = binding_.outputs[index].shared;
    return CanUseInPlace(shared, plan_->outputs()[index].dtype) ? shared->data()
                                                                : nullptr;
  }

  absl::Status ReadInputs(absl::Span<std::byte* const> buffers) override {
    const Message message = std::move(message_);
    ABSL_RETURN_IF_ERROR(CheckRegions());
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i] != nullptr) {
        ABSL_RETURN_IF_ERROR(binding_.inputs[i].Read(buffers[i]));
      }
    }
    return absl::OkStatus();
  }

  void Finish(absl::StatusOr<Result> result) override {
    if (!result.ok()) return Fail(result.status());
    const Clock::time_point start = Clock::now();
    wire::Writer response = Encode(*result);
    if (const absl::Status status = CheckRegions(); !status.ok()) {
      return Fail(status);
    }

    const bool batched =
        served_->max_batch_size > 0 && !binding_.inputs.empty();
    const Clock::duration writing = Clock::now() - start;
    served_->usage->Update(
        [&, age = exchange_.age(),
         now = std::chrono::system_clock::now()](ModelUsage::Totals& totals) {
          ++totals.successes;
          totals.rows += batched ? binding_.inputs[0].type.shape[0] : 1;
          totals.succeeding += age;
          totals.queued += result->queued;
          totals.reading += result->reading;
          totals.computing += result->computing;
          totals.writing += writing;
          totals.last = now;
        });
    served_->metrics->Ran(result->queued, result->computing);
    exchange_.Count(*served_->metrics, absl::OkStatus());
    binding_ =
        {};  // A client that is answered may expect its regions to be free.
    if (!streams_) return exchange_.Reply(std::move(response));
    wire::Writer wrapper;
    wrapper.Add(ModelStreamInferResponse::kInferResponseFieldNumber,
                std::move(response));
    exchange_.Reply(std::move(wrapper));
  }

 private:
  // Shrinks each output's span to what it needs, and checks that it has that.
  absl::Status FitOutputs() {
    int64_t reply_bytes = 0;
    for (size_t i = 0; i < binding_.outputs.size(); ++i) {
      Binding::Output& output = binding_.outputs[i];
      const TensorType& type = plan_->outputs()[i];
      if (!output.shared) {
        reply_bytes += type.bytes();
        continue;
      }
      if (output.shared->size < static_cast<uint64_t>(type.bytes())) {
        return absl::InvalidArgumentError(
            absl::StrCat(About("output", output.name),
                         "shared_memory_byte_size is ", output.shared->size,
                         ", but ", ToString(type), " takes ", type.bytes()));
      }
      output.shared->size = type.bytes();
      for (const Binding::Output& earlier :
           absl::MakeSpan(binding_.outputs).first(i)) {
        if (!earlier.shared || !earlier.shared->Overlaps(*output.shared)) {
          continue;
        }
        return absl::InvalidArgumentError(
            absl::StrCat(About("output", output.name), "overlaps ",
                         Quote(earlier.name), " in shared memory"));
      }
    }
    if (reply_bytes <= wire::kMaxElementBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("outputs: their ", reply_bytes,
                     " bytes would take the reply over gRPC's limit of 2 GiB"));
  }

  absl::Status CheckRegions() const {
    const auto check = [](std::string_view kind, const auto& tensors) {
      for (const auto& tensor : tensors) {
        if (!tensor.shared || tensor.shared->region->IsIntact()) continue;
        return absl::FailedPreconditionError(
            absl::StrCat(About(kind, tensor.name),
                         "its shared memory was truncated or ran out of space; "
                         "register the region again"));
      }
      return absl::OkStatus();
    };
    ABSL_RETURN_IF_ERROR(check("input", binding_.inputs));
    return check("output", binding_.outputs);
  }

  ModelInferResponse Header() const {
    ModelInferResponse header;
    header.set_id(request_.header.id());
    if (streams_) {
      (*header.mutable_parameters())["triton_final_response"].set_bool_param(
          true);
    }
    return header;
  }

  wire::Writer Encode(Result& result) const {
    ModelInferResponse header = Header();
    header.set_model_name(served_->name);
    header.set_model_version(absl::StrCat(served_->version));
    for (int i = 0; i < std::ssize(binding_.outputs); ++i) {
      const TensorType& type = plan_->outputs()[i];
      ModelInferResponse::InferOutputTensor& tensor = *header.add_outputs();
      tensor.set_name(binding_.outputs[i].name);
      tensor.set_datatype(ProtocolName(type.dtype));
      tensor.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
      if (binding_.outputs[i].shared) {
        *tensor.mutable_parameters() = request_.header.outputs(i).parameters();
      }
    }
    wire::Writer response(header);
    response.Hold(std::move(result.extra));
    for (size_t i = 0; i < binding_.outputs.size(); ++i) {
      HeldBuffer elements = std::move(result.outputs[i]);
      if (const std::optional<RegionSpan>& shared =
              binding_.outputs[i].shared) {
        std::copy_n(elements.data.get(), elements.size(), shared->data());
        elements = {};
      }
      response.Add(ModelInferResponse::kRawOutputContentsFieldNumber,
                   std::move(elements));
    }
    return response;
  }

  void Fail(const absl::Status& why) {
    exchange_.Count(served_ ? *served_->metrics : *context_.unknown, why);
    if (served_) {
      served_->usage->Update(
          [age = exchange_.age()](ModelUsage::Totals& totals) {
            ++totals.failures;
            totals.failing += age;
          });
    }
    binding_ = {};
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

  const Context& context_;
  const bool streams_;
  Message message_;
  Exchange exchange_;
  Request request_;
  int64_t header_bytes_ = 0;
  ServedModelPtr served_;
  Binding binding_;
  std::shared_ptr<const Plan> plan_;
};

Method InferMethod(const Context& context, bool streams) {
  return {.handle =
              [context, streams](Message message, Exchange exchange) {
                auto task = std::make_unique<InferTask>(
                    context, streams, std::move(message), std::move(exchange));
                auto plan = task->Prepare();
                if (!plan.ok()) return task->Finish(plan.status());
                Jobs jobs;
                context.executor.Admit(*std::move(plan), std::move(task), jobs);
                context.executor.Submit(std::move(jobs), /*pipelined=*/streams);
              },
          .streams = streams,
          .refusals = context.unknown};
}

}  // namespace

void AddInferMethods(Executor& executor, const Repository& repository,
                     SharedMemory& shared_memory, Metrics& metrics,
                     Methods& methods) {
  const Context context{executor, repository, shared_memory,
                        metrics.For("inference", "unknown")};
  methods[absl::StrCat(kService, "ModelInfer")] =
      InferMethod(context, /*streams=*/false);
  methods[absl::StrCat(kService, "ModelStreamInfer")] =
      InferMethod(context, /*streams=*/true);
}

}  // namespace tensord::rpc::oip
