// Lays a matrix of weights out in the order in which a product reads it.

#ifndef TENSORD_KERNELS_MATMUL_PACK_H_
#define TENSORD_KERNELS_MATMUL_PACK_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"

namespace tensord {

// Takes FLOAT32 or INT32 of [..., columns] as a matrix, and cuts each of
// `groups` equal runs of its columns into panels of `width`. The result is
// [groups, panels, rows, width], padded with zeros to whole panels and to a
// multiple of 16 rows. For INT8, four rows make one, and a fifth axis holds a
// column's four.
//
// oneDNN and our own micro-kernel both read this form, for any number of rows
// on the left. So a weight is packed once, whatever shapes it meets.
struct PackSpec {
  static constexpr std::string_view kName = "pack";
  static constexpr int64_t kRowBlock = 16;

  int64_t groups = 1;
  int64_t width = 16;  // 16, 32, 48 or 64.
};

// The inverse: gives back the tensor of `shape` that was packed.
struct UnpackSpec {
  static constexpr std::string_view kName = "unpack";

  Dims shape;
};

// The fastest width on this machine, for groups of so many columns.
int64_t PanelWidth(int64_t columns);

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const PackSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const PackSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const PackSpec& spec);

absl::StatusOr<InferredTypes> InferTypes(const UnpackSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const UnpackSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const UnpackSpec& spec);

}  // namespace tensord

#endif  // TENSORD_KERNELS_MATMUL_PACK_H_
