#include "server/graph/passes/fold_pad.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <variant>

namespace tensord {
namespace {

bool AnyAbove(DimsView values, int64_t bound) {
  return std::ranges::any_of(values, [=](int64_t n) { return n > bound; });
}

// Whether no element of `dtype` is below `value`.
bool IsLowest(Scalar value, DType dtype) {
  if (IsFloat(dtype)) return ToDouble(value) == -HUGE_VAL;
  if (!IsSignedInteger(dtype)) return ToDouble(value) == 0;
  // A double does not tell the lowest INT64 from its neighbours.
  const int64_t lowest = INT64_MIN >> (64 - 8 * Width(dtype));
  if (const auto* exact = std::get_if<int64_t>(&value)) return *exact == lowest;
  return ToDouble(value) == static_cast<double>(lowest);
}

// Whether the pool makes of the pad's cells what it makes of its own padding,
// in a window that also holds a cell of the input.
bool ActsAsPadding(const PadSpec& pad, const PoolSpec& pool,
                   const TensorType& input) {
  const int64_t zero = input.quantization.value_or(Quantization()).zero_point;
  const Scalar value = pad.value.value_or(zero);
  const bool constant = pad.mode == PadMode::kConstant;
  const bool zeros = constant && ToDouble(value) == static_cast<double>(zero);
  switch (pool.kind) {
    case PoolKind::kMax:
      // A window without gaps that reaches the border holds the edge too.
      if (pad.mode == PadMode::kEdge) return !AnyAbove(pool.dilations, 1);
      return constant && IsLowest(value, input.dtype);
    case PoolKind::kLp:
      return zeros;
    case PoolKind::kAverage:
    case PoolKind::kRms:
      return zeros && (pool.count_padding || !(AnyAbove(pool.pads_begin, 0) ||
                                               AnyAbove(pool.pads_end, 0)));
    case PoolKind::kArgMax:
      return false;  // Its offsets count the pad's cells.
  }
  return false;
}

}  // namespace

std::optional<PoolSpec> FoldPad(const PadSpec& pad, const PoolSpec& pool,
                                const TensorType& input) {
  if (pool.window.empty() || pool.padding == PoolPadding::kSameUpper ||
      pool.padding == PoolPadding::kSameLower ||
      !ActsAsPadding(pad, pool, input)) {
    return std::nullopt;
  }
  PoolSpec folded = pool;
  folded.ceil_mode &= pool.padding == PoolPadding::kExplicit;
  folded.padding = PoolPadding::kExplicit;
  folded.count_padding |=
      pool.kind == PoolKind::kAverage || pool.kind == PoolKind::kRms;
  folded.pads_begin.resize(pool.window.size());
  folded.pads_end.resize(pool.window.size());

  const PadSpec amounts = OnEveryAxis(pad, input.rank());
  const int first = pool.layout == PoolLayout::kChannelsFirst ? 2 : 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t begin = amounts.begin[axis], end = amounts.end[axis];
    if (begin == 0 && end == 0) continue;
    const int i = axis - first;
    if (begin < 0 || end < 0 || i < 0 || i >= std::ssize(pool.window)) {
      return std::nullopt;
    }
    folded.pads_begin[i] = SaturatingAdd(folded.pads_begin[i], begin);
    folded.pads_end[i] = SaturatingAdd(folded.pads_end[i], end);
  }

  // A window may now lie wholly in the padding, where it is refused or, with
  // ceil_mode, dropped.
  const absl::StatusOr<InferredTypes> one_step = InferTypes(folded, {input});
  if (!one_step.ok() ||
      one_step->outputs !=
          InferTypes(pool, InferTypes(pad, {input})->outputs)->outputs) {
    return std::nullopt;
  }
  return folded;
}

}  // namespace tensord
