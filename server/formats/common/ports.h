// The rules for a model's inputs and outputs, whatever its format.

#ifndef TENSORD_SERVER_FORMATS_COMMON_PORTS_H_
#define TENSORD_SERVER_FORMATS_COMMON_PORTS_H_

#include "absl/status/status.h"
#include "server/formats/common/model.h"

namespace tensord::formats {

// Checks the number of ports, their shapes, and that their names are distinct
// and fit for the protocol. Drops each alias that is not.
absl::Status CheckPorts(Signature& signature);

// Checks that an output has the element type that its port promises.
absl::Status CheckOutput(const Port& port, const TensorType& computed);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_PORTS_H_
