// Products of matrices.

#ifndef TENSORD_KERNELS_MATMUL_MATMUL_H_
#define TENSORD_KERNELS_MATMUL_MATMUL_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// [batch..., M, K] times [batch..., K, N] gives [batch..., M, N]. The batch
// axes broadcast. Both inputs have one type, which is not BOOL, and integers
// wrap around. It sees stored values, and the result has no quantization.
struct MatMulSpec {
  static constexpr std::string_view kName = "matmul";
};

// See kernels/core/kernel.h. Two inputs, one output.
absl::StatusOr<InferredTypes> InferTypes(const MatMulSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const MatMulSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const MatMulSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_MATMUL_MATMUL_H_
