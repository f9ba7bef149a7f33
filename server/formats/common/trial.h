// Finds out at load whether a model can never run.
//
// A trial lowers the model on stand-ins for its inputs, and guesses the lengths
// that the model leaves open. A node may then fail just because of the guess,
// so the trial also tracks what holds for every request, and reports an error
// only if it follows from that alone. For an input x of FLOAT32[?, 3]:
//
//   Mul(x, INT64[1])     fails for scalars too: the element types are at fault.
//   Add(x, FLOAT32[4])   fails, and 3 and 4 are no guesses.
//   Reshape(x, [7, 3])   fails for the guess, which proves nothing. The nodes
//                        that depend on it are left out.

#ifndef TENSORD_SERVER_FORMATS_COMMON_TRIAL_H_
#define TENSORD_SERVER_FORMATS_COMMON_TRIAL_H_

#include <cstdint>
#include <limits>

#include "absl/status/status.h"
#include "server/formats/common/model.h"
#include "server/graph/ir/limits.h"

namespace tensord {

// An error means that Model::Build() fails for every request under `limits`. OK
// promises nothing, unless every input has a fixed shape and only shapes decide
// the graph. It costs at most about as much as ten calls of Build(), and makes
// no plan.
absl::Status TryModel(const Model& model,
                      const Limits& limits = {
                          .max_tensor_bytes = int64_t{1} << 60,
                          .max_work = std::numeric_limits<int64_t>::max()});

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_COMMON_TRIAL_H_
