#include "server/serving/inference/infer_task.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/serving/inference/classification.h"

namespace tensord {
namespace {

// Where kernels may work on the client's own memory. The client can change it
// at any moment, so what could serve as an index is copied.
std::byte* InPlace(const std::optional<RegionSpan>& span, DType dtype) {
  const bool usable =
      span && span->size > 0 && dtype != DType::kInt32 &&
      dtype != DType::kInt64 &&
      reinterpret_cast<uintptr_t>(span->data()) % Width(dtype) == 0;
  return usable ? span->data() : nullptr;
}

}  // namespace

InferTask::InferTask(ServedModelPtr served, InferRequest request,
                     std::unique_ptr<InferCall> call, Executor& executor)
    : served_(std::move(served)),
      call_(std::move(call)),
      executor_(executor),
      request_(std::move(request)) {}

void InferTask::Start(ServedModelPtr served, InferRequest request,
                      std::unique_ptr<InferCall> call, Executor& executor,
                      bool pipelined) {
  auto task = std::make_unique<InferTask>(served, std::move(request),
                                          std::move(call), executor);
  if (absl::Status status = task->Prepare(); !status.ok())
    return task->Finish(std::move(status));
  Jobs jobs;
  served->step->Start(std::move(task), jobs);
  served =
      nullptr;  // The answer may come, and an unload follow, at any moment.
  executor.Submit(std::move(jobs), pipelined);
}

void InferTask::WarnOfIgnoredParameters() const {
  const auto warn = [&](std::string_view name) {
    served_->warnings.Add(served_->name,
                          "ignoring the request parameter " + Quote(name));
  };
  std::ranges::for_each(request_.ignored_parameters, warn);
  if (request_.text == TextOptions() ||
      std::ranges::count(served_->signature.inputs, Port::Content::kText,
                         &Port::content)) {
    return;
  }
  if (!request_.text.truncate) warn("truncate");
  if (!request_.text.prompt_name.empty()) warn("prompt_name");
}

absl::Status InferTask::Prepare() {
  WarnOfIgnoredParameters();
  ABSL_ASSIGN_OR_RETURN(binding_, Bind(request_, served_->signature, *call_));
  if (request_.outputs.empty()) {
    for (const ServedPort* port : binding_.output_ports) {
      request_.outputs.push_back(
          {.name = port->name, .classes = request_.classes});
    }
  }
  for (const auto& [name, shared, classes] : request_.outputs) {
    if (shared && classes > 0)
      return Invalid(About("output", name),
                     "classification cannot go with shared memory");
  }
  return CheckRegions();
}

absl::Status InferTask::PeekInput(int index, std::byte* out) const {
  const InferRequest::Input& input = given(index);
  if (input.shared) {
    std::copy_n(input.shared->data(), input.shared->size, out);
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(call_->ReadElements(binding_.positions[index],
                                           binding_.inputs[index].type, out))
          .SetPrepend()
      << About("input", input.name);
  return absl::OkStatus();
}

// Shrinks each output's span to what it needs, and checks that it has that.
absl::StatusOr<int64_t> InferTask::Accept(TensorTypes, TensorTypes outputs) {
  int64_t reply_bytes = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto& [name, shared, classes] = request_.outputs[i];
    const int64_t bytes = classes > 0 ? 0 : outputs[i].bytes();
    if (!shared) {
      reply_bytes += bytes;
      continue;
    }
    if (std::cmp_less(shared->size, bytes)) {
      return Invalid(About("output", name), "shared_memory_byte_size is ",
                     shared->size, ", but ", ToString(outputs[i]), " takes ",
                     bytes);
    }
    shared->size = bytes;
    for (const auto& earlier : absl::MakeSpan(request_.outputs).first(i)) {
      if (earlier.shared && earlier.shared->Overlaps(*shared)) {
        return Invalid(About("output", name), "overlaps ", Quote(earlier.name),
                       " in shared memory");
      }
    }
  }
  ABSL_RETURN_IF_ERROR(call_->CheckReplySize(reply_bytes));
  return request_.header_bytes;
}

std::byte* InferTask::InputInPlace(int index) const {
  const std::optional<RegionSpan>& shared = given(index).shared;
  const auto overwrites = [&](const InferRequest::Output& output) {
    return output.shared && output.shared->Overlaps(*shared);
  };
  if (!shared) return call_->ElementsInPlace(binding_.positions[index]);
  // Strings hold lengths, which are indices too.
  if (binding_.inputs[index].strings ||
      std::ranges::any_of(request_.outputs, overwrites)) {
    return nullptr;
  }
  return InPlace(shared, binding_.inputs[index].type.dtype);
}

std::byte* InferTask::OutputInPlace(int index) const {
  return InPlace(request_.outputs[index].shared,
                 binding_.output_ports[index]->dtype);
}

absl::Status InferTask::ReadInputs(absl::Span<const Tensor> inputs) {
  absl::Status status = CheckRegions();
  for (int i = 0; i < std::ssize(inputs) && status.ok(); ++i) {
    if (!inputs[i].is_borrowed()) status = PeekInput(i, inputs[i].data());
  }
  call_->ReleaseMessage();
  return status;
}

void InferTask::Finish(absl::StatusOr<Result> result) {
  const Clock::time_point start = Clock::now();
  absl::StatusOr<InferResponse> response =
      result.ok() ? Respond(*result) : result.status();
  if (request_.goal == Goal::kOutputs) {
    Record(response.ok() ? &*result : nullptr, Clock::now() - start);
    call_->Count(*served_->metrics, response.status(),
                 result.ok() ? result->timeline : Timeline());
  }
  // A client that is answered may expect its regions to be free.
  request_.inputs.clear();
  request_.outputs.clear();
  call_->Finish(std::move(response));
}

absl::Status InferTask::CheckRegions() const {
  const auto check = [](std::string_view side, const auto& tensors) {
    for (const auto& tensor : tensors) {
      if (!tensor.shared || tensor.shared->region->IsIntact()) continue;
      return absl::FailedPreconditionError(
          absl::StrCat(About(side, tensor.name),
                       "its shared memory was truncated or ran out of space; "
                       "register the region again"));
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(check("input", request_.inputs));
  return check("output", request_.outputs);
}

absl::StatusOr<InferResponse> InferTask::Respond(Result& result) const {
  InferResponse response{.model = served_->name,
                         .version = served_->version,
                         .stages = std::move(result.stages),
                         .header = std::move(result.extra),
                         .tokens = result.tokens};
  for (int i = 0; i < std::ssize(result.outputs); ++i) {
    const auto& [name, shared, classes] = request_.outputs[i];
    if (classes > 0) {
      const Tensor scores(AsCallerSees(i, result.outputs[i].type()),
                          result.outputs[i].data());
      ABSL_ASSIGN_OR_RETURN(
          response.outputs.emplace_back(),
          Classify(scores, classes, *binding_.output_ports[i],
                   served_->signature.max_batch_size, executor_),
          _.SetPrepend() << About("output", name));
      response.outputs.back().name = name;
      continue;
    }
    TensorType type = AsCallerSees(i, result.outputs[i].type());
    HeldBuffer elements = std::move(result.outputs[i]).Release();
    if (shared) {
      std::copy_n(elements.data.get(), elements.size(), shared->data());
      elements = {};
    }
    response.outputs.push_back({name, std::move(type), std::move(elements)});
  }
  ABSL_RETURN_IF_ERROR(CheckRegions());
  return response;
}

TensorType InferTask::AsCallerSees(int output, TensorType type) const {
  const ServedPort& port = *binding_.output_ports[output];
  if (!port.reshape || !binding_.reshapes) return type;
  if (Fits(type.shape, *port.reshape)) {
    type.shape = MapShape(type.shape, *port.reshape, *port.shape);
  } else {
    served_->warnings.Add(
        served_->name,
        absl::StrCat("config.pbtxt: ignoring the reshape of output ",
                     Quote(port.name), " where the result does not fit it"));
  }
  return type;
}

// `result` is null for a failure.
void InferTask::Record(const Result* result, Clock::duration writing) const {
  const Clock::duration age = call_->age();
  if (result == nullptr) {
    return served_->usage->Update([&](ModelUsage::Totals& totals) {
      ++totals.failures;
      totals.failing += age;
    });
  }
  int64_t rows = 1;
  if (!binding_.inputs.empty() && binding_.inputs[0].strings) {
    rows = Product(*binding_.inputs[0].strings);
  } else if (!binding_.inputs.empty() &&
             served_->signature.max_batch_size > 0) {
    rows = binding_.inputs[0].type.shape[0];
  }
  const auto now = std::chrono::system_clock::now();
  const Timeline& timeline = result->timeline;
  served_->usage->Update([&](ModelUsage::Totals& totals) {
    ++totals.successes;
    totals.executions += result->executions;
    totals.rows += rows;
    totals.succeeding += age;
    totals.queued += timeline.total(Timeline::kQueue);
    totals.reading += timeline.total(Timeline::kDecode);
    totals.computing += timeline.total(Timeline::kCompute);
    totals.writing += writing;
    totals.last = now;
  });
  served_->metrics->Ran(timeline);
  served_->metrics->Read(result->images, result->tokens);
}

}  // namespace tensord
