// Gives groups of an image's channels a mean of 0 and a variance of 1.

#ifndef TENSORD_KERNELS_NORM_GROUP_NORM_H_
#define TENSORD_KERNELS_NORM_GROUP_NORM_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// (x - mean) / sqrt(variance + epsilon) * scale + bias, in FLOAT32 or FLOAT64,
// for x of [images, lengths..., channels]. The channels fall into `groups`
// equal runs, each with a mean and a variance for each image. An image's bits
// depend on no other image.
struct GroupNormSpec {
  static constexpr std::string_view kName = "group_norm";

  int64_t groups = 1;
  double epsilon = 0;
};

// See kernels/core/kernel.h. The inputs are x, the scale and the bias. Those
// two have an element for each channel, or one for each group. One output.
absl::StatusOr<InferredTypes> InferTypes(const GroupNormSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const GroupNormSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const GroupNormSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_NORM_GROUP_NORM_H_
