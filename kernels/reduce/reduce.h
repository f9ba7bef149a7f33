// Combines the elements along some axes of a tensor.

#ifndef TENSORD_KERNELS_REDUCE_REDUCE_H_
#define TENSORD_KERNELS_REDUCE_REDUCE_H_

#include <bitset>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

enum class ReduceKind {
  kSum,
  kMean,
  kMax,
  kMin,
  kProd,
  kL1,
  kL2,
  kSumSquare,
  kLogSum,
  kLogSumExp,
  kAny,
  kAll,
  kArgMax,
  kArgMin,
};

// The fields mean what those of `Reduce` in tensord.proto do.
struct ReduceSpec {
  static constexpr std::string_view kName = "reduce";

  ReduceKind kind = ReduceKind::kSum;
  Dims axes;
  bool keep_dims = false;
  bool noop_with_empty_axes = false;
  bool select_last_index = false;
  std::optional<Quantization> output_quantization;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const ReduceSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const ReduceSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const ReduceSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(ReduceSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(ReduceSpec& spec, DimsView perm,
                        const TensorType& input);

// With the defaults filled in. `spec` must be valid for `rank`.
std::bitset<kMaxRank> ReducedAxes(const ReduceSpec& spec, int rank);

}  // namespace tensord

#endif  // TENSORD_KERNELS_REDUCE_REDUCE_H_
