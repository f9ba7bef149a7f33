// The kernels that MakeKernel() chooses from.

#ifndef TENSORD_KERNELS_REDUCE_IMPLEMENTATIONS_H_
#define TENSORD_KERNELS_REDUCE_IMPLEMENTATIONS_H_

#include <cstdint>

#include "kernels/core/kernel.h"
#include "kernels/reduce/layout.h"
#include "kernels/reduce/reduce.h"

namespace tensord::reduce {

// A valid reduction.
struct Problem {
  ReduceKind kind;
  bool select_last_index;
  TensorType input;
  TensorType output;
  Layout layout;
};

constexpr bool IsArg(ReduceKind kind) {
  return kind == ReduceKind::kArgMax || kind == ReduceKind::kArgMin;
}

// Takes every problem.
KernelPtr MakeReferenceKernel(const Problem& problem);

// The others need an input with elements.

// The ARG kinds.
KernelPtr MakeArgKernel(const Problem& problem);

// The other kinds, but for LOG_SUM_EXP of FLOAT64. The result is right unless
// running it raises a floating-point exception; `wide` makes sums in float64,
// where narrower floats raise none.
KernelPtr MakeFoldKernel(const Problem& problem, bool wide = false);

// Null unless oneDNN keeps the promised accuracy, with the same proviso. It is
// slower than MakeFoldKernel(), and so runs only when asked for.
KernelPtr MakeOnednnKernel(const Problem& problem, int threads);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_IMPLEMENTATIONS_H_
