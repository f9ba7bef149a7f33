// The discrete Fourier transform.

#ifndef TENSORD_KERNELS_DFT_DFT_H_
#define TENSORD_KERNELS_DFT_DFT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

// Real signals of [..., n, 1], or complex ones of [..., n, 2], give [..., bins,
// 2]. Bin k is the sum of x[j] * exp(-2 pi i j k / n). It takes FLOAT32 and
// FLOAT64.
struct DftSpec {
  static constexpr std::string_view kName = "dft";
  static constexpr int64_t kMaxLength = 1 << 16;

  // Gives only the first n / 2 + 1 of the n bins.
  bool onesided = false;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const DftSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const DftSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const DftSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(DftSpec& spec, const Box& out, TileInputs& inputs);

}  // namespace tensord

#endif  // TENSORD_KERNELS_DFT_DFT_H_
