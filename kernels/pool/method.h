// Chooses how to pool each axis, from an estimate of the cycles it would take.

#ifndef TENSORD_KERNELS_POOL_METHOD_H_
#define TENSORD_KERNELS_POOL_METHOD_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/pool/axis.h"
#include "kernels/pool/codec.h"
#include "kernels/pool/problem.h"

namespace tensord::pool {

// The most taps of Pass::rows. A block of a window has no subtotals, so this
// bounds its rounding error.
inline constexpr int64_t kMaxRows = 5;

// See README.md, and Microkernels for the loop of each.
enum class Method { kRuns, kShuffles, kHalves, kAcross, kScan, kDoubling };

// One trip through data of shape [planes, rows, columns, cell], in which
// `rows` and `columns` are pooled.
struct Pass {
  int64_t planes = 1;
  WindowAxis rows;
  WindowAxis columns;
  int64_t cell = 1;

  Method method = Method::kRuns;
  int vectors = 0;    // That a shuffle loads.
  int64_t lines = 1;  // That a shuffle takes.
  Loop loop = nullptr;
};

using Passes = absl::InlinedVector<Pass, 4>;

// The length of `axis` from the start of its first window to the end of its
// last.
int64_t PaddedLength(const WindowAxis& axis);

// The most elements that a shuffle of `vectors` can pick from.
constexpr int64_t ShuffleSpan(int64_t lanes, int vectors) {
  return vectors == 1 ? lanes : 2 * lanes - 1;
}

// The passes that make totals of one `outer` index of `problem`, outermost axis
// first. The first encodes the input.
Passes ChoosePasses(const Problem& problem, const Codec& codec);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_METHOD_H_
