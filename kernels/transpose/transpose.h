// Reorders the axes of a tensor.

#ifndef TENSORD_KERNELS_TRANSPOSE_TRANSPOSE_H_
#define TENSORD_KERNELS_TRANSPOSE_TRANSPOSE_H_

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Output axis i is input axis perm[i]. An empty `perm` reverses the axes.
struct TransposeSpec {
  Dims perm;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<Inference> Infer(const TransposeSpec& spec, TensorTypes inputs);
KernelPtr MakeKernel(const TransposeSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);

}  // namespace tensord

#endif  // TENSORD_KERNELS_TRANSPOSE_TRANSPOSE_H_
