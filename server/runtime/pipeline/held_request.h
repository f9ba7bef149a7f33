// A request that is answered by calling other steps.

#ifndef TENSORD_SERVER_RUNTIME_PIPELINE_HELD_REQUEST_H_
#define TENSORD_SERVER_RUNTIME_PIPELINE_HELD_REQUEST_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/memory_budget.h"
#include "server/runtime/executor.h"
#include "server/runtime/step.h"

namespace tensord {

// Keeps the request's inputs for those steps to borrow.
class HeldRequest {
 public:
  HeldRequest(std::unique_ptr<StepTask> task, Executor& executor)
      : task_(std::move(task)), executor_(executor) {}

  const StepTask& task() const { return *task_; }
  Executor& executor() const { return executor_; }

  // Reads the inputs, and lets go of the message.
  absl::Status Read();

  // After that, one for each of task().inputs().
  const Tensor& input(int index) const { return inputs_[index]; }
  absl::StatusOr<std::vector<std::string_view>> Strings(int index) const;

  // Shows the task the types of its outputs, which it may refuse.
  absl::Status Accept(TensorTypes outputs);

  // Frees the inputs, and finishes the task. Unless nothing was to be run, a
  // result follows Accept().
  void Finish(absl::StatusOr<Result> result);

 private:
  const std::unique_ptr<StepTask> task_;
  Executor& executor_;
  std::vector<Tensor> inputs_;
  Reservation lobby_;
  Reservation header_;
  Timeline reading_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PIPELINE_HELD_REQUEST_H_
