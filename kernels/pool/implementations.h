// The ways to run a pool. Each returns null for a problem that it cannot take.

#ifndef TENSORD_KERNELS_POOL_IMPLEMENTATIONS_H_
#define TENSORD_KERNELS_POOL_IMPLEMENTATIONS_H_

#include <cfenv>
#include <utility>

#include "kernels/core/kernel.h"
#include "kernels/pool/problem.h"
#include "kernels/reduce/range_check.h"

namespace tensord::pool {

// Visits each cell of each window. Takes every problem.
KernelPtr MakeReference(const Problem& problem);

// Pools one axis or two at a time, with Highway. Takes all but arg-maxima of
// 64-bit types, and windows too large to sum exactly or to keep tables for.
KernelPtr MakeSimd(const Problem& problem, int threads);

// Takes float32 averages of small windows, and maxima of 8-bit integers.
KernelPtr MakeOnednn(const Problem& problem, int threads);

// Runs `fast`, and then `careful` in its place if a sum or power left the range
// of the type that `fast` computes in. The processor's sticky flags tell, so
// the check is free, and NaN or infinities in the input do not trip it. For the
// result to be repeatable, `fast` must never compute with stale scratch memory.
inline KernelPtr GuardRange(const Problem& problem, KernelPtr fast,
                            KernelPtr careful) {
  // Only a power can underflow on the way to a result that does not.
  const int flags = FE_OVERFLOW | (problem.power != 1 ? FE_UNDERFLOW : 0);
  return reduce::WithRangeCheck(std::move(fast), flags, std::move(careful));
}

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_IMPLEMENTATIONS_H_
