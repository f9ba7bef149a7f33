#include "server/runtime/compiled_model.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "server/formats/common/trial.h"
#include "server/graph/ir/builder.h"
#include "server/runtime/likely_inputs.h"
#include "server/runtime/segments.h"

namespace tensord {
namespace {

// No encoded message starts with a zero byte, so neither does a native key.
std::string NewKeyPrefix() {
  static std::atomic<int64_t> models = 0;
  return absl::StrCat(std::string_view("\0", 1), models++, ":");
}

template <typename T>
void AppendBytes(absl::Span<const T> values, std::string& key) {
  key.append(reinterpret_cast<const char*>(values.data()),
             values.size() * sizeof(T));
}

bool MayBeShapeInput(const StepTask::Input& input) {
  return input.type.bytes() <= kMaxShapeInputBytes;
}

// Names all that a plan depends on. `peek` copies an input's elements.
absl::StatusOr<std::string> PlanKey(
    std::string key, uint64_t shape_inputs,
    absl::Span<const StepTask::Input> inputs, absl::Span<const int> outputs,
    absl::FunctionRef<absl::Status(int, std::byte*)> peek) {
  key.push_back('=');  // Unlike the key of a later segment.
  AppendBytes<uint64_t>({shape_inputs}, key);
  key.push_back(static_cast<char>(outputs.size()));
  for (const int port : outputs) key.push_back(static_cast<char>(port));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const auto& [port, type, strings] = inputs[i];
    key.push_back(static_cast<char>(port));
    key.push_back(static_cast<char>(type.rank()));
    AppendBytes<int64_t>(type.shape, key);
    if ((shape_inputs >> port & 1) && MayBeShapeInput(inputs[i])) {
      alignas(8) std::byte elements[kMaxShapeInputBytes];
      ABSL_RETURN_IF_ERROR(peek(i, elements));
      AppendBytes(absl::MakeConstSpan(elements, type.bytes()), key);
    }
  }
  return key;
}

}  // namespace

// It copies whatever could be a shape input. The task may leave while others
// wait for its plan; and elements in shared memory could change between the key
// and the graph, which would leave a wrong plan in the cache.
class CompiledModel::ModelRecipe final : public Recipe {
 public:
  static absl::StatusOr<std::shared_ptr<const Recipe>> For(
      const CompiledModel& owner, const StepTask& task) {
    auto recipe = std::make_shared<ModelRecipe>();
    recipe->owner_ = owner.shared_from_this();
    recipe->inputs_.assign(task.inputs().begin(), task.inputs().end());
    recipe->outputs_.assign(task.outputs().begin(), task.outputs().end());
    for (int i = 0; i < std::ssize(recipe->inputs_); ++i) {
      std::vector<std::byte>& elements = recipe->elements_.emplace_back();
      if (!MayBeShapeInput(recipe->inputs_[i])) continue;
      elements.resize(recipe->inputs_[i].type.bytes());
      ABSL_RETURN_IF_ERROR(task.PeekInput(i, elements.data()));
    }
    return recipe;
  }

  // For every output. Whatever could be a shape input holds ones.
  static ModelRecipe ForWarmUp(const CompiledModel& owner,
                               std::vector<StepTask::Input> inputs) {
    ModelRecipe recipe;
    recipe.owner_ = owner.shared_from_this();
    recipe.inputs_ = std::move(inputs);
    recipe.outputs_.resize(owner.signature().outputs.size());
    std::iota(recipe.outputs_.begin(), recipe.outputs_.end(), 0);
    for (const StepTask::Input& input : recipe.inputs_) {
      std::vector<std::byte>& elements = recipe.elements_.emplace_back(
          MayBeShapeInput(input) ? input.type.bytes() : 0);
      const DType dtype = input.type.dtype;
      for (size_t at = 0; at < elements.size(); at += Width(dtype)) {
        StoreScalar(1.0, dtype, &elements[at]).IgnoreError();  // It fits all.
      }
    }
    return recipe;
  }

  std::string Key() const override {
    return *PlanKey(owner_->key_prefix_, owner_->shape_inputs_, inputs_,
                    outputs_,
                    [&](int i, std::byte* out) { return Peek(i, out); });
  }

  absl::StatusOr<Graph> Build(const Limits& limits) const override {
    GraphBuilder builder(limits);
    absl::StatusOr<Segment> segment = Lower(builder);
    // Also after a failure, which may be these elements' alone.
    for (const int position : builder.shape_inputs()) {
      owner_->shape_inputs_ |= uint64_t{1} << inputs_[position].port;
    }
    ABSL_RETURN_IF_ERROR(segment.status());
    return std::move(*segment).Finish(std::move(builder));
  }

  WeightStore* weights() const override { return &owner_->weights_; }
  KernelCache* kernels() const override { return &owner_->kernels_; }

 private:
  absl::Status Peek(int input, std::byte* out) const {
    std::ranges::copy(elements_[input], out);
    return absl::OkStatus();
  }

  absl::StatusOr<Segment> Lower(GraphBuilder& builder) const {
    const std::vector<Port>& ports = owner_->signature().inputs;
    std::vector<std::optional<Value>> values(ports.size());
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      const auto& [port, type, strings] = inputs_[i];
      ABSL_ASSIGN_OR_RETURN(
          values[port],
          builder.AddInput(type,
                           [this, i](std::byte* out) { return Peek(i, out); }),
          _.SetPrepend() << "input " << Quote(ports[port].name) << ": ");
    }
    return owner_->model_->BuildSegment({}, values, outputs_, builder);
  }

  std::shared_ptr<const CompiledModel> owner_;
  std::vector<StepTask::Input> inputs_;
  std::vector<std::vector<std::byte>> elements_;
  std::vector<int> outputs_;
};

absl::StatusOr<std::shared_ptr<const CompiledModel>> CompiledModel::Create(
    std::unique_ptr<const Model> model, Executor& executor) {
  ABSL_RETURN_IF_ERROR(TryModel(*model, executor.limits()));
  std::shared_ptr<const CompiledModel> compiled(
      new CompiledModel(std::move(model), executor));
  ABSL_RETURN_IF_ERROR(compiled->WarmUp());
  return compiled;
}

CompiledModel::CompiledModel(std::unique_ptr<const Model> model,
                             Executor& executor)
    : model_(std::move(model)),
      executor_(executor),
      key_prefix_(NewKeyPrefix()),
      weights_(model_->account()) {}

CompiledModel::~CompiledModel() { executor_.plans().Forget(key_prefix_); }

// If every guess is wrong, the first request does this work.
absl::Status CompiledModel::WarmUp() const {
  std::vector<StepTask::Input> example;
  for (TensorType& type : model_->ExampleInputs()) {
    example.push_back({static_cast<int>(example.size()), std::move(type)});
  }
  if (!example.empty()) {
    return executor_.plans().Prepare(
        ModelRecipe::ForWarmUp(*this, std::move(example)));
  }
  for (std::vector<StepTask::Input>& inputs : LikelyInputs(signature())) {
    const ModelRecipe recipe = ModelRecipe::ForWarmUp(*this, std::move(inputs));
    if (executor_.plans().Prepare(recipe).ok()) break;
    if (const MemoryAccount* account = model_->account()) {
      ABSL_RETURN_IF_ERROR(account->refusal());
    }
  }
  return absl::OkStatus();
}

void CompiledModel::Start(std::unique_ptr<StepTask> task, Jobs& jobs) const {
  const absl::StatusOr<std::string> key =
      PlanKey(key_prefix_, shape_inputs_, task->inputs(), task->outputs(),
              [&](int i, std::byte* out) { return task->PeekInput(i, out); });
  if (!key.ok()) return task->Finish(key.status());
  const auto follow_cuts = [&] {
    return FollowCuts({shared_from_this(), model_.get(), &executor_, &weights_,
                       &kernels_, key_prefix_},
                      std::move(task));
  };
  if (std::shared_ptr<const Plan> plan = executor_.plans().Find(*key)) {
    std::unique_ptr<Task> first =
        plan->cut().empty() ? std::move(task) : follow_cuts();
    return executor_.Admit(std::move(plan), std::move(first), jobs);
  }
  auto recipe = ModelRecipe::For(*this, *task);
  if (!recipe.ok()) return task->Finish(recipe.status());
  executor_.plans().Await(*std::move(recipe), follow_cuts(), jobs);
}

}  // namespace tensord
