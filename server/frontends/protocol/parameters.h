// The parameters of a ModelInferRequest and of its tensors.

#ifndef TENSORD_SERVER_FRONTENDS_PROTOCOL_PARAMETERS_H_
#define TENSORD_SERVER_FRONTENDS_PROTOCOL_PARAMETERS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "inference/inference.pb.h"
#include "server/serving/inference/request.h"
#include "server/serving/shared_memory/registry.h"

namespace tensord::protocol {

// The caller's regions, or why it may use none. Called only if one is named.
using FindRegions = absl::FunctionRef<absl::StatusOr<const RegionRegistry*>()>;

// Adds the tensors of `header` to `request`, which then refers to it. Each
// parameter is applied, refused, or listed as ignored.
absl::Status AddTensors(const inference::ModelInferRequest& header,
                        FindRegions regions, InferRequest& request);

}  // namespace tensord::protocol

#endif  // TENSORD_SERVER_FRONTENDS_PROTOCOL_PARAMETERS_H_
