// The operation that changes a tensor's type and none of its bytes.

#ifndef TENSORD_SERVER_GRAPH_ALIAS_H_
#define TENSORD_SERVER_GRAPH_ALIAS_H_

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Gives the input another shape or quantization. A plan shares the memory, and
// runs the kernel, a copy, only where an output needs bytes of its own.
struct AliasSpec {
  TensorType type;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<Inference> Infer(const AliasSpec& spec, TensorTypes inputs);
KernelPtr MakeKernel(const AliasSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_ALIAS_H_
