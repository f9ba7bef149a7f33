// The vector loops that combine a block, for the best Highway target.

#ifndef TENSORD_KERNELS_REDUCE_LOOPS_H_
#define TENSORD_KERNELS_REDUCE_LOOPS_H_

#include <cstdint>
#include <optional>

#include "kernels/core/dtype.h"
#include "kernels/reduce/block.h"
#include "kernels/reduce/keys.h"

namespace tensord::reduce {

// What a sum adds up.
enum class Term { kValue, kMagnitude, kSquare };

struct Loops {
  // Writes the block's results to `out`, and anything to the next 64 bytes.
  void (*fold)(const void* in, const Block& block, const KeyCode& code,
               void* out);

  // Combines `count` results into `totals`. Both are Buffers.
  void (*merge)(const void* results, int64_t count, void* totals);

  DType result;
  int64_t lanes;

  // The longest block whose results are accurate, or do not overflow.
  int64_t max_length;
  int64_t max_row_length;  // For a block of rows.
};

// Each `result` type has loops for values of that same type. There are others
// only for the cases that are worth their time to compile.
std::optional<Loops> FindSumLoops(Term term, DType input, DType result);

// For INT32, INT64 and FLOAT64.
Loops ProductLoops(DType dtype);

// These give the largest key.
Loops KeyLoops(DType key, bool is_float);

// For each result of `block`, writes the first or `last` index at which the
// key reaches that result's entry in `thresholds`, a Buffer; or -1.
using LocateFunction = void (*)(const void* in, const Block& block,
                                const KeyCode& code, const void* thresholds,
                                bool last, int64_t* out);
LocateFunction FindLocate(DType key, bool is_float);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_LOOPS_H_
