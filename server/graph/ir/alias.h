// The operation that changes a tensor's type and none of its bytes.

#ifndef TENSORD_SERVER_GRAPH_IR_ALIAS_H_
#define TENSORD_SERVER_GRAPH_IR_ALIAS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// Gives the input another shape or quantization. A plan shares the memory, and
// runs the kernel, a copy, only where an output needs bytes of its own.
struct AliasSpec {
  static constexpr std::string_view kName = "alias";

  TensorType type;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const AliasSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const AliasSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const AliasSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(AliasSpec& spec, const Box& out, TileInputs& inputs);

}  // namespace tensord

#endif  // TENSORD_SERVER_GRAPH_IR_ALIAS_H_
