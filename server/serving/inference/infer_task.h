// One request to a model, from its binding to its answer.

#ifndef TENSORD_SERVER_SERVING_INFERENCE_INFER_TASK_H_
#define TENSORD_SERVER_SERVING_INFERENCE_INFER_TASK_H_

#include <memory>

#include "server/runtime/executor.h"
#include "server/runtime/step.h"
#include "server/serving/inference/binding.h"
#include "server/serving/inference/request.h"
#include "server/serving/repository/served_model.h"

namespace tensord {

// Stands between a frontend's call and the model's step. It sees to shared
// memory, the config's shapes and the statistics.
class InferTask final : public StepTask {
 public:
  InferTask(ServedModelPtr served, InferRequest request,
            std::unique_ptr<InferCall> call, Executor& executor);

  // Makes one, and sees to it that it is finished. See
  // InferenceService::Infer().
  static void Start(ServedModelPtr served, InferRequest request,
                    std::unique_ptr<InferCall> call, Executor& executor,
                    bool pipelined);

  absl::Span<const Input> inputs() const override { return binding_.inputs; }
  absl::Span<const int> outputs() const override { return binding_.outputs; }
  TextOptions text_options() const override { return request_.text; }
  int64_t header_bytes() const override { return request_.header_bytes; }
  absl::Status PeekInput(int index, std::byte* out) const override;

  Goal goal() const override { return request_.goal; }
  const Cancellation& cancellation() const override {
    return call_->cancellation();
  }
  Urgency urgency() const override { return request_.urgency; }
  int64_t message_bytes() const override {
    return request_.message_bytes + request_.header_bytes;
  }
  SharedReservation& message_reservation() override { return message_; }
  absl::StatusOr<int64_t> Accept(TensorTypes inputs,
                                 TensorTypes outputs) override;
  std::byte* InputInPlace(int index) const override;
  std::byte* OutputInPlace(int index) const override;
  absl::Status ReadInputs(absl::Span<const Tensor> inputs) override;
  void Finish(absl::StatusOr<Result> result) override;

 private:
  const InferRequest::Input& given(int index) const {
    return request_.inputs[binding_.positions[index]];
  }

  absl::Status Prepare();
  void WarnOfIgnoredParameters() const;
  absl::Status CheckRegions() const;
  absl::StatusOr<InferResponse> Respond(Result& result) const;
  TensorType AsCallerSees(int output, TensorType type) const;
  void Record(const Result* result, Clock::duration writing) const;

  const ServedModelPtr served_;
  const std::unique_ptr<InferCall> call_;
  Executor& executor_;
  InferRequest request_;  // Once bound, it lists the outputs.
  Binding binding_;
  SharedReservation message_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_INFERENCE_INFER_TASK_H_
