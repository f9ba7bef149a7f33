// The inner loops: one operation on runs of elements of fixed types.

#ifndef TENSORD_KERNELS_ELEMENTWISE_LOOPS_H_
#define TENSORD_KERNELS_ELEMENTWISE_LOOPS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/elementwise/elementwise.h"

namespace tensord::elementwise {

// Loops take whole blocks of elements, so none needs code for a remainder. A
// block of bytes is the widest vector.
inline constexpr int64_t kBlock = 64;

// Computes `count` elements, a multiple of kBlock, from as many of `a`, `b` and
// `c` as it has operands; the others repeat the last. It is well defined for
// any bits in them.
using Loop = void (*)(void* out, int64_t count, const void* a, const void* b,
                      const void* c);

// The functions below that find a loop give null where they have none.

// Whatever takes a few vector instructions, on any type but the 16-bit floats.
// kSelect moves bits, so it takes those too but does not make a BOOL 0 or 1.
Loop FindSimdLoop(ElementOp op, DType dtype);

// The transcendental functions and the activations, on FLOAT32.
Loop FindSimdMathLoop(ElementOp op, DType dtype);

// Whether that loop for `op` takes any count.
constexpr bool TakesAnyCount(ElementOp op) {
  return op == ElementOp::kSigmoid ||
         (op >= ElementOp::kGelu && op <= ElementOp::kHardSwish);
}

// FLOAT32 to the power of FLOAT64. If `uniform`, all exponents must be equal.
Loop SimdPowLoop(bool uniform);

// The common casts: between integers, to BOOL, and to and from FLOAT32. A BOOL
// source is left to the caller, here and in PlainCastLoop().
Loop FindSimdCastLoop(DType from, DType to);

// The operations that have no vector loop, on INT64, UINT64 and FLOAT64.
Loop FindPlainLoop(ElementOp op, DType dtype);

// kPow, where each of the types is INT64 or UINT64.
Loop PlainPowLoop(DType base, DType exponent);

// The other casts between numbers, but for those from a 16-bit float.
Loop PlainCastLoop(DType from, DType to);

// Writes each of `count` items `times` in a row, and up to kBlock bytes more.
using RepeatLoop = void (*)(std::byte* out, int64_t count, const std::byte* in,
                            int64_t item_bytes, int64_t times);
RepeatLoop ChooseRepeatLoop(int64_t item_bytes, int64_t times);

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_LOOPS_H_
