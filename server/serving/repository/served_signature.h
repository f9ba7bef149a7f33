// A model's inputs and outputs as callers see them, after its config.pbtxt.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_SERVED_SIGNATURE_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_SERVED_SIGNATURE_H_

#include <optional>
#include <string>
#include <vector>

#include "kernels/core/shape.h"
#include "server/formats/common/model.h"
#include "server/serving/repository/config.h"

namespace tensord {

struct ServedPort : Port {
  int index = 0;        // In the model's own signature.
  bool listed = false;  // In the config.

  // The shape that the model has where callers see `shape`. The open lengths of
  // the two stand for each other, in order.
  std::optional<Dims> reshape;

  // What `shape` would be without that. Such an input is taken too.
  std::optional<Dims> plain_shape;
};

struct ServedSignature {
  std::string platform;
  std::vector<ServedPort> inputs;   // In the model's order.
  std::vector<ServedPort> outputs;  // Those that the config lists come first.
  int max_batch_size = 0;           // If above 0, the most rows in a request.
};

// Applies what agrees with the model, and adds the rest to `config.ignored`.
ServedSignature Configure(const Signature& signature, Config& config);

// Whether `shape` has the rank and each fixed length of `pattern`.
bool Fits(DimsView shape, DimsView pattern);

// `to`, with its open lengths filled from those that `shape` has for the open
// ones of `from`, which it fits.
Dims MapShape(DimsView shape, DimsView from, DimsView to);

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_SERVED_SIGNATURE_H_
