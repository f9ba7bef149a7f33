// Picks parts of a tensor by index. Bits and quantization are unchanged.

#ifndef TENSORD_KERNELS_COPY_GATHER_H_
#define TENSORD_KERNELS_COPY_GATHER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Takes data and INT32 or INT64 indices. The last axis of the indices, of
// length k, holds coordinates on the k axes of the data from `axis` on:
//
//   data     [batch..., outer..., indexed (k axes)..., inner...]
//   indices  [batch..., picks..., k]
//   output   [batch..., outer..., picks..., inner...]
//
// A negative index counts from the end; Kernel::Check() refuses one that is out
// of range.
struct GatherSpec {
  static constexpr std::string_view kName = "gather";

  int64_t axis = 0;
  int64_t batch_dims = 0;  // At most `axis`.
};

// See kernels/core/kernel.h. Two inputs, one output.
absl::StatusOr<InferredTypes> InferTypes(const GatherSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const GatherSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const GatherSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_COPY_GATHER_H_
