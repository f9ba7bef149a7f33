// Joins tensors along an axis. Bits and quantization are unchanged.

#ifndef TENSORD_KERNELS_COPY_CONCAT_H_
#define TENSORD_KERNELS_COPY_CONCAT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// The inputs agree in everything but their length on `axis`.
struct ConcatSpec {
  int64_t axis = 0;
};

// See kernels/core/kernel.h. One input or more, one output.
absl::StatusOr<Inference> Infer(const ConcatSpec& spec, TensorTypes inputs);
KernelPtr MakeKernel(const ConcatSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);

}  // namespace tensord

#endif  // TENSORD_KERNELS_COPY_CONCAT_H_
