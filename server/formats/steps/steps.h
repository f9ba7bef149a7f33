// Turns the native API's steps into a graph.

#ifndef TENSORD_SERVER_FORMATS_STEPS_STEPS_H_
#define TENSORD_SERVER_FORMATS_STEPS_STEPS_H_

#include "absl/status/statusor.h"
#include "server/graph/ir/graph.h"
#include "server/graph/ir/limits.h"

namespace tensord {
namespace v1 {
class RunRequest;
class Tensor;
}  // namespace v1

inline constexpr int kMaxSteps = 64;

// The graph of one input and one output that `request` describes. Its elements
// are not looked at. Errors start with the path of a field:
// "steps[1].reduce.axes: 4 is out of range for rank 3".
absl::StatusOr<Graph> GraphOfSteps(const v1::RunRequest& request,
                                   const Limits& limits);

// Sets the dtype, shape and quantization of `tensor`.
void Describe(const TensorType& type, v1::Tensor& tensor);

}  // namespace tensord

#endif  // TENSORD_SERVER_FORMATS_STEPS_STEPS_H_
