// Grows or crops the axes of a tensor.

#ifndef TENSORD_KERNELS_PAD_PAD_H_
#define TENSORD_KERNELS_PAD_PAD_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"
#include "kernels/core/scalar.h"

namespace tensord {

enum class PadMode { kConstant, kEdge, kReflect, kSymmetric, kWrap };

// The fields mean what those of `Pad` in tensord.proto do.
struct PadSpec {
  static constexpr std::string_view kName = "pad";

  Dims begin;
  Dims end;
  Dims axes;
  PadMode mode = PadMode::kConstant;
  std::optional<Scalar> value;
  bool repeat_mirror = false;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const PadSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const PadSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const PadSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(PadSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(PadSpec& spec, DimsView perm, const TensorType& input);

// The same pad, with a `begin` and an `end` for every axis. `spec` must be
// valid for `rank`.
PadSpec OnEveryAxis(const PadSpec& spec, int rank);

}  // namespace tensord

#endif  // TENSORD_KERNELS_PAD_PAD_H_
