#ifndef TENSORD_KERNELS_REDUCE_WEIGHTED_SUM_H_
#define TENSORD_KERNELS_REDUCE_WEIGHTED_SUM_H_

// A product and its sum in one pass, as in masked and attention pooling.

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/tensor_type.h"

namespace tensord {

// Of float32 values [outer, length, inner] and weights [outer, length], gives
// the sums of their products along `length`, as [outer, inner]. Each product
// rounds to float32, and the sums are as accurate as a ReduceSpec's.
//
// Made by the planner, and not checked again.
struct WeightedSumSpec {
  static constexpr std::string_view kName = "weighted_sum";
};

// See kernels/core/kernel.h. Two inputs, one output.
absl::StatusOr<InferredTypes> InferTypes(const WeightedSumSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const WeightedSumSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const WeightedSumSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_REDUCE_WEIGHTED_SUM_H_
