// Where the patches go.

#ifndef TENSORD_KERNELS_OVERLAP_ADD_PROBLEM_H_
#define TENSORD_KERNELS_OVERLAP_ADD_PROBLEM_H_

#include <array>
#include <cstdint>

#include "kernels/overlap_add/overlap_add.h"

namespace tensord::overlap_add {

// One spatial axis.
struct Placement {
  int64_t patches = 1;
  int64_t window = 1;
  int64_t length = 1;  // Of the output.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;

  // It may lie outside the output.
  int64_t Target(int64_t patch, int64_t tap) const {
    return patch * stride + tap * dilation - pad;
  }

  // The patch whose `tap` lands on `cell`, or -1.
  int64_t PatchAt(int64_t cell, int64_t tap) const {
    const int64_t offset = cell - Target(0, tap);
    const bool lands =
        offset >= 0 && offset % stride == 0 && offset / stride < patches;
    return lands ? offset / stride : -1;
  }
};

// One of fewer axes gets unit ones in front.
struct Problem {
  int64_t batch;
  int64_t channels;
  std::array<Placement, OverlapAddSpec::kMaxAxes> axes;

  // It saturates.
  int64_t Total(int64_t Placement::* field) const {
    return Product({axes[0].*field, axes[1].*field, axes[2].*field});
  }
};

}  // namespace tensord::overlap_add

#endif  // TENSORD_KERNELS_OVERLAP_ADD_PROBLEM_H_
