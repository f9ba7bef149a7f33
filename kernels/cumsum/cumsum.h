// Running sums along an axis.

#ifndef TENSORD_KERNELS_CUMSUM_CUMSUM_H_
#define TENSORD_KERNELS_CUMSUM_CUMSUM_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Floats are summed in float64, and each sum is rounded once. Integers wrap
// around.
struct CumSumSpec {
  static constexpr std::string_view kName = "cumsum";

  int64_t axis = 0;
  bool exclusive = false;  // An element's own value is not in its sum.
  bool reverse = false;    // The sums start at the far end.
};

// See kernels/core/kernel.h. One input, which is not BOOL, and one output.
absl::StatusOr<InferredTypes> InferTypes(const CumSumSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const CumSumSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const CumSumSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CUMSUM_CUMSUM_H_
