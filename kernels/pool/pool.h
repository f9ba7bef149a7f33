// Slides a window over the spatial axes of a tensor.

#ifndef TENSORD_KERNELS_POOL_POOL_H_
#define TENSORD_KERNELS_POOL_POOL_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/rules.h"

namespace tensord {

enum class PoolKind { kMax, kAverage, kLp, kRms, kArgMax };
enum class PoolLayout { kChannelsFirst, kChannelsLast };
enum class PoolPadding { kExplicit, kValid, kSameUpper, kSameLower };
enum class Activation { kNone, kRelu, kRelu1, kRelu6 };

// The fields mean what those of `Pool` in tensord.proto do.
struct PoolSpec {
  static constexpr std::string_view kName = "pool";

  PoolKind kind = PoolKind::kMax;
  PoolLayout layout = PoolLayout::kChannelsFirst;
  Dims window;
  Dims strides;
  Dims dilations;
  PoolPadding padding = PoolPadding::kExplicit;
  Dims pads_begin;
  Dims pads_end;
  bool ceil_mode = false;
  bool count_padding = false;
  std::optional<double> p;
  Activation activation = Activation::kNone;
  Dims output_size;
};

// See kernels/core/kernel.h. One input, one output.
absl::StatusOr<InferredTypes> InferTypes(const PoolSpec& spec,
                                         TensorTypes inputs);
KernelPtr MakeKernel(const PoolSpec& spec, TensorTypes inputs,
                     const KernelOptions& options);
Attributes AttributesOf(const PoolSpec& spec);

// See kernels/core/rules.h.
bool CutToTile(PoolSpec& spec, const Box& out, TileInputs& inputs);
bool HoistOverTranspose(PoolSpec& spec, DimsView perm, const TensorType& input);

}  // namespace tensord

#endif  // TENSORD_KERNELS_POOL_POOL_H_
