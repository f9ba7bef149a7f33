// Selects the largest or smallest elements along an axis.

#ifndef TENSORD_KERNELS_TOP_K_TOP_K_H_
#define TENSORD_KERNELS_TOP_K_TOP_K_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Results are in order, best first. Of equal elements the earlier is better,
// and NaN is larger than every number.
struct TopKSpec {
  static constexpr std::string_view kName = "top_k";

  int64_t k = 1;
  int64_t axis = -1;
  bool largest = true;
};

// See kernels/core/kernel.h. One input; gives the values and INT64 indices.
absl::StatusOr<InferredTypes> InferTypes(const TopKSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const TopKSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const TopKSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_TOP_K_TOP_K_H_
