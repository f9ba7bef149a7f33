// Convolutions over one to three axes, with the channels last.

#ifndef TENSORD_KERNELS_CONV_CONV_H_
#define TENSORD_KERNELS_CONV_CONV_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// An input of [batch, lengths..., channels] and a filter of [window...,
// channels / groups, outputs] give [batch, lengths..., outputs]. The filter is
// not flipped, and padding is 0. Element types are as for MatMulSpec.
struct ConvSpec {
  static constexpr std::string_view kName = "conv";
  static constexpr int kMaxAxes = 3;

  // Each has an entry for every spatial axis.
  Dims strides;
  Dims dilations;
  Dims pads_begin;
  Dims pads_end;

  int64_t groups = 1;
};

// See kernels/core/kernel.h. Two inputs, one output. The kernel is the
// reference: the planner puts faster operations in this one's place.
absl::StatusOr<InferredTypes> InferTypes(const ConvSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ConvSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ConvSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CONV_CONV_H_
