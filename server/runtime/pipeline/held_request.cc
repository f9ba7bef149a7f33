#include "server/runtime/pipeline/held_request.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "server/runtime/strings.h"

namespace tensord {

absl::Status HeldRequest::Read() {
  const Clock::time_point start = Clock::now();
  int64_t bytes = 0;
  for (const StepTask::Input& input : task_->inputs()) {
    ABSL_RETURN_IF_ERROR(CheckLimit("an input's bytes", input.type.bytes(),
                                    executor_.limits().max_tensor_bytes));
    bytes += input.type.bytes();
  }
  MemoryBudget& lobby = executor_.lobby();
  ABSL_ASSIGN_OR_RETURN(lobby_,
                        lobby.Reserve(std::min(bytes, lobby.capacity())));
  ABSL_ASSIGN_OR_RETURN(header_,
                        executor_.budget().Reserve(task_->header_bytes()));
  for (int i = 0; i < std::ssize(task_->inputs()); ++i) {
    const TensorType& type = task_->inputs()[i].type;
    if (std::byte* in_place = task_->InputInPlace(i)) {
      inputs_.emplace_back(type, in_place);
    } else {
      ABSL_ASSIGN_OR_RETURN(HeldBuffer elements,
                            executor_.Allocate(type.bytes()));
      inputs_.emplace_back(type, std::move(elements));
    }
  }
  ABSL_RETURN_IF_ERROR(task_->ReadInputs(inputs_));
  reading_.Add(Timeline::kDecode, start, Clock::now());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string_view>> HeldRequest::Strings(
    int index) const {
  const Tensor& encoded = inputs_[index];
  return SplitStrings(
      absl::MakeConstSpan(encoded.data(), encoded.type().bytes()),
      Product(*task_->inputs()[index].strings));
}

absl::Status HeldRequest::Accept(TensorTypes outputs) {
  std::vector<TensorType> inputs;
  inputs.reserve(inputs_.size());
  for (const Tensor& input : inputs_) inputs.push_back(input.type());
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, task_->Accept(inputs, outputs));
  header_ = {};
  ABSL_ASSIGN_OR_RETURN(header_, executor_.budget().Reserve(bytes));
  return absl::OkStatus();
}

void HeldRequest::Finish(absl::StatusOr<Result> result) {
  if (result.ok()) {
    result->timeline.Add(reading_);
    result->extra = std::move(header_);
  }
  inputs_.clear();
  lobby_ = {};
  header_ = {};
  task_->Finish(std::move(result));
}

}  // namespace tensord
