// Shapes, axes and the integer arithmetic around them.

#ifndef TENSORD_KERNELS_CORE_SHAPE_H_
#define TENSORD_KERNELS_CORE_SHAPE_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord {

inline constexpr int kMaxRank = 12;

// One number for each axis: lengths, strides, amounts or the axes themselves.
using Dims = absl::InlinedVector<int64_t, 6>;
using DimsView = absl::Span<const int64_t>;

// For `a` >= 0 and `b` > 0.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0); }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

// For operands >= 0. These stop at the largest int64_t, which is past every
// limit, so one comparison catches both an excess and an overflow.
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  return __builtin_add_overflow(a, b, &a) ? std::numeric_limits<int64_t>::max()
                                          : a;
}
constexpr int64_t SaturatingMul(int64_t a, int64_t b) {
  return __builtin_mul_overflow(a, b, &a) ? std::numeric_limits<int64_t>::max()
                                          : a;
}

// The saturating product of `lengths`.
int64_t Product(DimsView lengths);

// The row-major strides of `shape`, in elements.
Dims DenseStrides(DimsView shape);

// Counts a negative `axis` from the last. The error names `field`:
// "axes: 4 is out of range for rank 3".
absl::StatusOr<int> ResolveAxis(std::string_view field, int64_t axis, int rank);

// The same for an axis that is known to be in range.
constexpr int64_t FromFront(int64_t axis, int rank) {
  return axis < 0 ? axis + rank : axis;
}

// "[2, 3]". A list too long to be a shape is cut short.
std::string ToString(DimsView dims);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_SHAPE_H_
