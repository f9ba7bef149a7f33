// The ways to run a pool. Each returns null for a problem that it cannot take.

#ifndef TENSORD_KERNELS_POOL_IMPLEMENTATIONS_H_
#define TENSORD_KERNELS_POOL_IMPLEMENTATIONS_H_

#include "kernels/core/kernel.h"
#include "kernels/pool/problem.h"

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
KernelPtr GuardRange(const Problem& problem, KernelPtr fast, KernelPtr careful);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_IMPLEMENTATIONS_H_
