// Keys are signed integers, as wide as the elements that they stand for, and
// ordered so that the wanted element has the largest. One loop for each width
// then finds the maximum or the minimum of any type, and NaN wins both.

#ifndef TENSORD_KERNELS_REDUCE_KEYS_H_
#define TENSORD_KERNELS_REDUCE_KEYS_H_

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::reduce {

// The constants are truncated to the key's width. The default leaves a signed
// integer as it is.
struct KeyCode {
  // An integer's key is (bits & mask) ^ flip. A float's is its sign and
  // magnitude as one's complement, ^ flip, - nans: the subtraction wraps the
  // NaNs at the bottom of the range around to the top.
  bool is_float = false;
  int64_t mask = -1;
  int64_t flip = 0;
  int64_t nans = 0;
};

// Keys whose elements count as equal though their bits differ: all from `top`
// up, and those from `low` to `high`.
struct KeyTies {
  int64_t top;
  int64_t low = top;
  int64_t high = top;
};

// The signed integer type as wide as `dtype`.
DType KeyType(DType dtype);

KeyCode OrderKeys(DType dtype, bool largest);
KeyTies OrderTies(DType dtype, bool largest);

// Orders by whether an element differs from `zero_point`. Those that do not
// have the lowest key if `largest`, or else the highest.
KeyCode TruthKeys(DType dtype, int32_t zero_point, bool largest);

int64_t LowestKey(DType dtype);
inline int64_t HighestKey(DType dtype) { return ~LowestKey(dtype); }

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_KEYS_H_
