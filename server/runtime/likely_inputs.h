// Guesses what a model will be called with, so that it can be warmed up.

#ifndef TENSORD_SERVER_RUNTIME_LIKELY_INPUTS_H_
#define TENSORD_SERVER_RUNTIME_LIKELY_INPUTS_H_

#include <vector>

#include "server/formats/common/model.h"
#include "server/runtime/step.h"

namespace tensord {

// A few distinct sets of types for the inputs that are not optional, the
// likeliest first. Each agrees with the ports, but the model may yet refuse it.
std::vector<std::vector<StepTask::Input>> LikelyInputs(
    const Signature& signature);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_LIKELY_INPUTS_H_
