// Joins tensors along an axis. Bits and quantization are unchanged.

#ifndef TENSORD_KERNELS_COPY_CONCAT_H_
#define TENSORD_KERNELS_COPY_CONCAT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// The inputs agree in everything but their length on `axis`.
struct ConcatSpec {
  static constexpr std::string_view kName = "concat";

  int64_t axis = 0;
};

// See kernels/core/kernel.h. One input or more, one output.
absl::StatusOr<InferredTypes> InferTypes(const ConcatSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ConcatSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ConcatSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(ConcatSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(ConcatSpec& spec, DimsView perm,
                        const TensorType& input);

}  // namespace tensord

#endif  // TENSORD_KERNELS_COPY_CONCAT_H_
