// Lays patches out on a grid, and adds them up where they overlap.

#ifndef TENSORD_KERNELS_OVERLAP_ADD_OVERLAP_ADD_H_
#define TENSORD_KERNELS_OVERLAP_ADD_OVERLAP_ADD_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// An input of [batch, patches..., window..., channels] gives [batch,
// lengths..., channels]. Along each axis, tap t of patch p is added at
// p * stride + t * dilation - pad_begin, if that is within the length. A cell
// that nothing reaches is 0. It takes FLOAT32 and FLOAT64.
struct OverlapAddSpec {
  static constexpr std::string_view kName = "overlap_add";
  static constexpr int kMaxAxes = 3;

  // Of each amount below, and of the patches and the window along an axis.
  static constexpr int64_t kMaxAmount = 1 << 30;

  // Each has an entry for every spatial axis.
  Dims lengths;
  Dims strides;
  Dims dilations;
  Dims pads_begin;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const OverlapAddSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const OverlapAddSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const OverlapAddSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OVERLAP_ADD_OVERLAP_ADD_H_
