#include "kernels/core/element.h"

#include <bit>
#include <cmath>
#include <cstdint>

namespace tensord {
namespace {

// Rounds toward zero and sets the last bit if anything was lost, so that a
// second rounding to a narrower type gives what a single one would.
float RoundToOdd(double value) {
  const float nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  uint32_t bits = std::bit_cast<uint32_t>(nearest);
  if (std::abs(nearest) > std::abs(value)) --bits;
  return std::bit_cast<float>(bits | 1);
}

}  // namespace

Float16 RoundToFloat16(double value) {
  return hwy::F16FromF32(RoundToOdd(value));
}

Bfloat16 RoundToBfloat16(double value) {
  return hwy::BF16FromF32(RoundToOdd(value));
}

}  // namespace tensord
