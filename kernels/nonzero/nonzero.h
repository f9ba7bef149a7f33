// Finds the true elements of a mask.

#ifndef TENSORD_KERNELS_NONZERO_NONZERO_H_
#define TENSORD_KERNELS_NONZERO_NONZERO_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// The coordinates of the first `count` true elements, in row-major order. If
// there are fewer, zeros follow. An earlier plan has usually counted them.
struct NonZeroSpec {
  static constexpr std::string_view kName = "nonzero";

  int64_t count = 0;
};

// See kernels/core/kernel.h. Takes one BOOL tensor; gives INT64[rank, count].
absl::StatusOr<InferredTypes> InferTypes(const NonZeroSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const NonZeroSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const NonZeroSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_NONZERO_NONZERO_H_
