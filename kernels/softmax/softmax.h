// Turns scores along an axis into probabilities.

#ifndef TENSORD_KERNELS_SOFTMAX_SOFTMAX_H_
#define TENSORD_KERNELS_SOFTMAX_SOFTMAX_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// Floats only.
struct SoftmaxSpec {
  static constexpr std::string_view kName = "softmax";

  int64_t axis = -1;
  bool log = false;  // Gives the logarithm, without the loss of taking it.
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const SoftmaxSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const SoftmaxSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const SoftmaxSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(SoftmaxSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(SoftmaxSpec& spec, DimsView perm,
                        const TensorType& input);

}  // namespace tensord

#endif  // TENSORD_KERNELS_SOFTMAX_SOFTMAX_H_
