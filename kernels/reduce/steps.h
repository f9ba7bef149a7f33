// The elementwise loops that a Chain is made of, for the best Highway target.

#ifndef TENSORD_KERNELS_REDUCE_STEPS_H_
#define TENSORD_KERNELS_REDUCE_STEPS_H_

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::reduce {

// With x for an element, (a, b, c) for Operands::real and (i, j, k) for
// Operands::integer. Integer arithmetic wraps around.
enum class StepKind {
  // INT32, INT64, FLOAT32 and FLOAT64:
  kAbs,
  kSquare,

  // FLOAT32 and FLOAT64:
  kAffine,  // (x - a) * b / c
  kSqrt,
  kReciprocal,
  kLog,

  // FLOAT64. Clamps to [a, b] and moves so that truncation rounds halves away
  // from zero, then truncates and adds i. NaN gives i. The result is INT32.
  kQuantize,

  // INT64:
  kDivide,   // x / i
  kBounded,  // x, but raises FE_OVERFLOW unless i <= x <= j.

  // Keys:
  kDecodeInteger,  // The element's bits, for KeyCode::flip i.
  kDecodeFloat,    // The same, with KeyCode::nans j.
  kLowestTie,      // The lowest key that ties with x, for KeyTies{i, j, k}.
  kDiffers,        // x != i, as BOOL.
};

struct Operands {
  double real[3];
  int64_t integer[3];
};

// `in` and `out` do not overlap.
using StepFunction = void (*)(const void* in, int64_t count,
                              const Operands& operands, void* out);

StepFunction FindStep(StepKind kind, DType input);

// Converts as static_cast does. Null for the pairs that take several steps.
StepFunction FindCast(DType from, DType to);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_STEPS_H_
