// Matches a request's tensors to a model's ports.

#ifndef TENSORD_SERVER_SERVING_INFERENCE_BINDING_H_
#define TENSORD_SERVER_SERVING_INFERENCE_BINDING_H_

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "server/runtime/step.h"
#include "server/serving/inference/request.h"
#include "server/serving/repository/served_signature.h"

namespace tensord {

// It refers to the signature, which must outlive it.
struct Binding {
  // As the step takes them, and the position of each in the request.
  absl::InlinedVector<StepTask::Input, 2> inputs;
  absl::InlinedVector<int, 2> positions;

  // In the order asked for: as the step knows them, and as the caller does.
  absl::InlinedVector<int, 2> outputs;
  absl::InlinedVector<const ServedPort*, 2> output_ports;

  // False if an input came in the model's own shape and not in the config's.
  // Such a caller gets the outputs in the model's shapes too.
  bool reshapes = true;
};

// Checks names, types, shapes and the counts of elements.
absl::StatusOr<Binding> Bind(const InferRequest& request,
                             const ServedSignature& signature, InferCall& call);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_INFERENCE_BINDING_H_
