// Writes to the places that indices name, or reads single elements there.

#ifndef TENSORD_KERNELS_SCATTER_SCATTER_H_
#define TENSORD_KERNELS_SCATTER_SCATTER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Takes data, INT32 or INT64 indices, and updates. Gives the data with each
// update applied in row-major order, so of two for one place the last stays. A
// negative index counts from the end; Kernel::Check() refuses one that is out
// of range.
struct ScatterSpec {
  static constexpr std::string_view kName = "scatter";

  // Integers wrap around, and NaN propagates. BOOL takes only kReplace.
  enum class Reduction { kReplace, kAdd, kMul, kMax, kMin };

  // With an axis, each index names one element: it is the coordinate on that
  // axis, and its own position gives the others. Without, the indices' last
  // axis holds coordinates on the data's first axes, and so names a slice.
  std::optional<int64_t> axis;
  Reduction reduction = Reduction::kReplace;
};

// Takes data and indices, and gives the elements that a ScatterSpec with this
// axis would replace.
struct GatherElementsSpec {
  static constexpr std::string_view kName = "gather_elements";

  int64_t axis = 0;
};

// See kernels/core/kernel.h. Each has one output.
absl::StatusOr<InferredTypes> InferTypes(const ScatterSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ScatterSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ScatterSpec& spec);

absl::StatusOr<InferredTypes> InferTypes(const GatherElementsSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const GatherElementsSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const GatherElementsSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_SCATTER_SCATTER_H_
