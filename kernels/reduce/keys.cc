#include "kernels/reduce/keys.h"

#include <limits>

namespace tensord::reduce {
namespace {

// How many NaNs there are of each sign.
int64_t CountNans(DType dtype) {
  const int mantissa_bits = dtype == DType::kFloat64   ? 52
                            : dtype == DType::kFloat32 ? 23
                            : dtype == DType::kFloat16 ? 10
                                                       : 7;
  return (int64_t{1} << mantissa_bits) - 1;
}

}  // namespace

DType KeyType(DType dtype) {
  using enum DType;
  const int width = Width(dtype);
  return width == 1   ? kInt8
         : width == 2 ? kInt16
         : width == 4 ? kInt32
                      : kInt64;
}

int64_t LowestKey(DType dtype) {
  return std::numeric_limits<int64_t>::min() >> (64 - 8 * Width(dtype));
}

KeyCode OrderKeys(DType dtype, bool largest) {
  const int64_t flip = largest ? 0 : -1;
  if (IsFloat(dtype)) {
    return {.is_float = true, .flip = flip, .nans = CountNans(dtype)};
  }
  return {.flip = IsSignedInteger(dtype) ? flip : flip ^ LowestKey(dtype)};
}

KeyTies OrderTies(DType dtype, bool largest) {
  const int64_t lowest = LowestKey(dtype);
  const int64_t highest = HighestKey(dtype);
  if (IsFloat(dtype)) {  // The NaNs, and the two zeros.
    const int64_t nans = CountNans(dtype);
    return {highest - 2 * nans + 1, -nans - 1, -nans};
  }
  if (dtype != DType::kBool) return {highest};
  return largest ? KeyTies{lowest + 1} : KeyTies{highest, lowest, highest - 1};
}

KeyCode TruthKeys(DType dtype, int32_t zero_point, bool largest) {
  return {
      .mask = IsFloat(dtype) ? HighestKey(dtype) : -1,
      .flip = zero_point ^ (largest ? LowestKey(dtype) : HighestKey(dtype))};
}

}  // namespace tensord::reduce
