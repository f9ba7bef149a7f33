// A model, with all that has been worked out for it.

#ifndef TENSORD_SERVER_RUNTIME_COMPILED_MODEL_H_
#define TENSORD_SERVER_RUNTIME_COMPILED_MODEL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/formats/common/model.h"
#include "server/graph/plan/kernel_cache.h"
#include "server/graph/plan/weight_store.h"
#include "server/runtime/executor.h"
#include "server/runtime/step.h"

namespace tensord {

// Has a plan for each set of input types that it meets. The plans share its
// weights and kernels, and go when it does; till then they compete with those
// of other models for one cache.
class CompiledModel final : public Step,
                            public std::enable_shared_from_this<CompiledModel> {
 public:
  // Makes a first plan, and with it the weights that all plans share. Fails if
  // no request could ever succeed, or the model's account has no room for
  // those. `executor` must outlive the result.
  static absl::StatusOr<std::shared_ptr<const CompiledModel>> Create(
      std::unique_ptr<const Model> model, Executor& executor);

  ~CompiledModel() override;

  const Signature& signature() const override { return model_->signature(); }
  void Start(std::unique_ptr<StepTask> task, Jobs& jobs) const override;

 private:
  class ModelRecipe;

  CompiledModel(std::unique_ptr<const Model> model, Executor& executor);

  absl::Status WarmUp() const;

  const std::unique_ptr<const Model> model_;
  Executor& executor_;
  const std::string key_prefix_;  // Of its plans' keys, and of no others.
  mutable WeightStore weights_;
  mutable KernelCache kernels_;

  // A bit for each port that has turned out to be a shape input.
  mutable std::atomic<uint64_t> shape_inputs_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_COMPILED_MODEL_H_
