// Sends a message through decoding, planning, running and encoding. Its first
// byte picks the method, and its second the size of the pieces that it comes
// in.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "inference/inference.pb.h"
#include "server/frontends/grpc/inference/infer.h"
#include "server/frontends/grpc/inference/shared_memory.h"
#include "server/frontends/grpc/native/service.h"
#include "server/runtime/compiled_model.h"
#include "server/runtime/executor.h"
#include "server/serving/repository/repository.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::rpc {
namespace {

class OneCall final : public Caller {
 public:
  const Cancellation& cancellation() const override { return cancellation_; }
  bool past_deadline() const override { return false; }
  bool is_local() const override { return false; }
  std::string_view header(std::string_view) const override { return {}; }

  absl::StatusOr<wire::Writer> Wait() { return reply_.get_future().get(); }

 private:
  void Respond(int64_t, absl::StatusOr<wire::Writer> reply) override {
    reply_.set_value(std::move(reply));
  }

  Cancellation cancellation_;
  std::promise<absl::StatusOr<wire::Writer>> reply_;
};

class Services {
 public:
  Services() {
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    const auto compile = [this](std::unique_ptr<const Model> model) {
      return CompiledModel::Create(std::move(model), executor_);
    };
    repository_ = *Repository::Open(
        {.path = MODELS, .load = {&executor_, compile}}, metrics_);
    while (!repository_->started()) std::this_thread::yield();
    native_.AddMethods(methods_);
    inference_.emplace(executor_, *repository_, metrics_);
    oip::AddInferMethods(*inference_, shared_memory_, methods_);
  }

  // Any error but INTERNAL will do, or a reply that Protobuf can read.
  template <typename Response>
  void Check(std::string_view method, const Message& message) {
    const auto call = std::make_shared<OneCall>();
    methods_.at(method).handle(message, Exchange(call, 0));
    {
      absl::StatusOr<wire::Writer> reply = call->Wait();
      CHECK(!absl::IsInternal(reply.status())) << reply.status();
      std::string bytes;
      if (reply.ok()) wire::View(std::move(*reply).Finish()).AppendTo(bytes);
      CHECK(Response().ParseFromString(bytes));
    }
    // A reservation that leaks shows as a timeout.
    while (executor_.budget().reserved() > 0) std::this_thread::yield();
  }

 private:
  Metrics metrics_;
  Executor executor_{
      {.limits = {.max_tensor_bytes = 1 << 20, .max_work = 1 << 22},
       .memory_budget = 64 << 20},
      metrics_};
  std::unique_ptr<Repository> repository_;
  std::optional<InferenceService> inference_;
  native::Service native_{executor_, metrics_};
  protocol::SharedMemory shared_memory_{false, metrics_};
  Methods methods_;
};

void Fuzz(int method, size_t piece, std::string_view bytes) {
  static auto& services = *new Services;
  const auto message = std::make_shared<wire::Slices>();
  for (size_t at = 0; at < bytes.size(); at += piece) {
    message->emplace_back(&bytes[at], std::min(piece, bytes.size() - at));
  }
  switch (method % 4) {
    case 0:
      return services.Check<v1::RunResponse>("/tensord.v1.TensorService/Run",
                                             message);
    case 1:
      return services.Check<v1::RunBatchResponse>(
          "/tensord.v1.TensorService/RunBatch", message);
    case 2:
      return services.Check<v1::ExplainResponse>(
          "/tensord.v1.TensorService/Explain", message);
    default:
      return services.Check<inference::ModelInferResponse>(
          "/inference.GRPCInferenceService/ModelInfer", message);
  }
}

}  // namespace
}  // namespace tensord::rpc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  tensord::rpc::Fuzz(data[0], data[1] + 1,
                     {reinterpret_cast<const char*>(data + 2), size - 2});
  return 0;
}
