// Gives each row of a tensor a mean of 0 and a variance of 1.

#ifndef TENSORD_KERNELS_NORM_LAYER_NORM_H_
#define TENSORD_KERNELS_NORM_LAYER_NORM_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// (x - mean) / sqrt(variance + epsilon) * scale + bias, in FLOAT32 or FLOAT64.
// A row's bits depend on no other row.
struct LayerNormSpec {
  static constexpr std::string_view kName = "layer_norm";

  int64_t axis = -1;  // A row spans this axis and all after it.
  double epsilon = 0;
  bool rms = false;  // Takes the mean for 0, and so divides by the RMS.
};

// See kernels/core/kernel.h. The inputs are x, then optionally the scale, then
// optionally the bias. Those two have as many elements as a row. One output.
absl::StatusOr<InferredTypes> InferTypes(const LayerNormSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const LayerNormSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const LayerNormSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(LayerNormSpec& spec, const Box& out, TileInputs& inputs);

// Whether a tensor of `shape` can be the scale or the bias, and then means the
// same as if it were broadcast against `x`. `spec` must be valid for `x`.
bool SpansOneRow(const LayerNormSpec& spec, const TensorType& x,
                 DimsView shape);

}  // namespace tensord

#endif  // TENSORD_KERNELS_NORM_LAYER_NORM_H_
