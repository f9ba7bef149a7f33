// Copies a strided view of a tensor. Bits and quantization are unchanged.

#ifndef TENSORD_KERNELS_COPY_VIEW_H_
#define TENSORD_KERNELS_COPY_VIEW_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// output[i] = input[offset + sum of i[axis] * strides[axis]], the input being
// read as flat. A stride of 0 repeats and a negative one reverses, so this
// slices, broadcasts and tiles. Every element read must lie within the input.
struct ViewSpec {
  static constexpr std::string_view kName = "view";

  Dims shape;
  Dims strides;  // In elements.
  int64_t offset = 0;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const ViewSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ViewSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ViewSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(ViewSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(ViewSpec& spec, DimsView perm, const TensorType& input);

}  // namespace tensord

#endif  // TENSORD_KERNELS_COPY_VIEW_H_
