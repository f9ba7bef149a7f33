// Runs Triton's ensembles.

#ifndef TENSORD_SERVER_SERVING_ENSEMBLE_ENSEMBLE_H_
#define TENSORD_SERVER_SERVING_ENSEMBLE_ENSEMBLE_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/runtime/executor.h"
#include "server/runtime/step.h"
#include "server/serving/repository/config.h"
#include "server/serving/repository/repository.h"

namespace tensord {

// Each member gets a request of its own as soon as its inputs are there, and so
// is batched and counted as if a client had sent it. It reads those inputs
// where they lie. Members are looked up anew each time, so they may be
// reloaded. `repository` and `executor` must outlive the result.
absl::StatusOr<std::shared_ptr<const Step>> MakeEnsemble(
    const inference::ModelConfig& config, const Repository& repository,
    Executor& executor);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_ENSEMBLE_ENSEMBLE_H_
