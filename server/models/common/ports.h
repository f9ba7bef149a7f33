// The rules for a model's inputs and outputs, whatever its format.

#ifndef TENSORD_SERVER_MODELS_COMMON_PORTS_H_
#define TENSORD_SERVER_MODELS_COMMON_PORTS_H_

#include "absl/status/status.h"
#include "server/models/model.h"

namespace tensord::models {

// Checks the number of ports, their shapes, and that their names are distinct
// and fit for the protocol. Drops each alias that is not.
absl::Status CheckPorts(Signature& signature);

// Checks that each of `outputs` has the element type that its port promises.
absl::Status CheckOutputs(const Signature& signature, const Values& outputs,
                          const GraphBuilder& builder);

}  // namespace tensord::models

#endif  // TENSORD_SERVER_MODELS_COMMON_PORTS_H_
