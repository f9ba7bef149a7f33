// Reorders the axes of a tensor.

#ifndef TENSORD_KERNELS_TRANSPOSE_TRANSPOSE_H_
#define TENSORD_KERNELS_TRANSPOSE_TRANSPOSE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// Output axis i is input axis perm[i]. An empty `perm` reverses the axes.
struct TransposeSpec {
  static constexpr std::string_view kName = "transpose";

  Dims perm;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const TransposeSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const TransposeSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const TransposeSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(TransposeSpec& spec, const Box& out, TileInputs& inputs);

// `perm` in full, with no axis negative. `spec` must be valid for `rank`.
Dims Permutation(const TransposeSpec& spec, int rank);

}  // namespace tensord

#endif  // TENSORD_KERNELS_TRANSPOSE_TRANSPOSE_H_
