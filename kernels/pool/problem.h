// A pool in the one form that every implementation takes.

#ifndef TENSORD_KERNELS_POOL_PROBLEM_H_
#define TENSORD_KERNELS_POOL_PROBLEM_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "kernels/core/element.h"
#include "kernels/core/tensor_type.h"
#include "kernels/pool/axis.h"
#include "kernels/pool/pool.h"

namespace tensord::pool {

// Stored values that fit the type, or infinity for no upper bound.
struct Bounds {
  double low;
  double high;

  template <typename T>
  std::array<T, 2> As() const {
    if constexpr (AnyFloat<T>) {
      return {RoundTo<T>(low), RoundTo<T>(high)};
    } else {
      constexpr T kLargest = std::numeric_limits<T>::max();
      return {static_cast<T>(low),
              std::isinf(high) ? kLargest : static_cast<T>(high)};
    }
  }

  bool operator==(const Bounds&) const = default;
};

// The input's shape is [outer, the lengths of `axes`..., inner], so the layout
// is gone: channels are part of either `outer` or `inner`.
struct Problem {
  PoolKind kind;
  DType dtype;
  int64_t outer = 1;
  WindowAxes axes;  // One to three.
  int64_t inner = 1;

  double power = 1;              // Of the magnitudes that LP and RMS add up.
  int32_t padding_value = 0;     // What a counted padded cell holds.
  std::optional<Bounds> bounds;  // What results are clamped to.

  // These saturate.
  int64_t input_elements() const;
  int64_t output_elements() const;
  int64_t window_cells() const;  // Padding included.
  int64_t max_taps() const;      // The most input elements in a window.

  // The elements at one position on the first axis.
  int64_t input_row() const {
    return input_elements() / outer / axes[0].length;
  }
  int64_t output_row() const {
    return output_elements() / outer / axes[0].outputs;
  }

  bool divides() const {
    return kind == PoolKind::kAverage || kind == PoolKind::kRms;
  }
  DType output_dtype() const {
    return kind == PoolKind::kArgMax ? DType::kInt64 : dtype;
  }
};

// Where the spatial axes begin in a shape.
constexpr int FirstSpatialAxis(PoolLayout layout) {
  return layout == PoolLayout::kChannelsFirst ? 2 : 1;
}

// `axes` come from ResolveAxes(). Those that pool nothing join `outer` or
// `inner` where they can, and neighbours that are pooled whole become one.
Problem Normalize(const PoolSpec& spec, const TensorType& input,
                  const WindowAxes& axes);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_PROBLEM_H_
