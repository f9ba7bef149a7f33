// Group normalisation of float32 with vector loops.

#ifndef TENSORD_KERNELS_NORM_GROUP_KERNEL_H_
#define TENSORD_KERNELS_NORM_GROUP_KERNEL_H_

#include <cstdint>

#include "kernels/core/kernel.h"

namespace tensord::norm {

// An input of [images, pixels, channels], none of them 0.
struct GroupProblem {
  int64_t images;
  int64_t pixels;
  int64_t channels;
  int64_t groups;
  bool per_group;  // The scale and the bias, or else per channel.
  double epsilon;

  int64_t group_size() const { return channels / groups; }
};

KernelPtr MakeGroupKernel(const GroupProblem& problem, int threads);

}  // namespace tensord::norm

#endif  // TENSORD_KERNELS_NORM_GROUP_KERNEL_H_
