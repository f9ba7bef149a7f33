// The vector loop.

#ifndef TENSORD_KERNELS_OVERLAP_ADD_RUNS_H_
#define TENSORD_KERNELS_OVERLAP_ADD_RUNS_H_

#include <cstdint>

#include "absl/types/span.h"

namespace tensord::overlap_add {

// Run i is the `length` elements from in + i * in_step, and belongs at
// at + i * step.
struct Runs {
  const float* in;
  int64_t in_step;
  int64_t at;
  int64_t step;
  int64_t length;
  int64_t count;
};

// Adds the part of each run that lies within `tile`.
void AddRuns(const Runs& runs, absl::Span<float> tile);

}  // namespace tensord::overlap_add

#endif  // TENSORD_KERNELS_OVERLAP_ADD_RUNS_H_
