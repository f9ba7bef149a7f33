// Turns scores along an axis into probabilities.

#ifndef TENSORD_KERNELS_SOFTMAX_SOFTMAX_H_
#define TENSORD_KERNELS_SOFTMAX_SOFTMAX_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Floats only.
struct SoftmaxSpec {
  int64_t axis = -1;
  bool log = false;  // Gives the logarithm, without the loss of taking it.
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<Inference> Infer(const SoftmaxSpec& spec, TensorTypes inputs);
KernelPtr MakeKernel(const SoftmaxSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);

}  // namespace tensord

#endif  // TENSORD_KERNELS_SOFTMAX_SOFTMAX_H_
