// The places in a tensor that a tensor of indices names.

#ifndef TENSORD_KERNELS_SCATTER_TARGETS_H_
#define TENSORD_KERNELS_SCATTER_TARGETS_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "kernels/core/kernel.h"
#include "kernels/core/stop_check.h"

namespace tensord::scatter {

// Reads a kernel's inputs 0 and 1, the data and the indices.
class Targets {
 public:
  // See ScatterSpec for `axis`.
  static absl::StatusOr<Targets> Create(std::optional<int64_t> axis,
                                        const TensorType& data,
                                        const TensorType& indices);

  // Of all the cells that the indices name, side by side.
  const Dims& shape() const { return shape_; }
  int64_t cell() const { return cell_; }  // The elements of one.

  // For Kernel::Check().
  absl::Status Check(const KernelArgs& args) const;

  // Calls `body(i, offset)` for each cell in order, with where it starts in the
  // data, until `stop` says so.
  template <typename Body>
  void ForEach(const KernelArgs& args, StopCheck& stop, Body body) const {
    Dims at(grid_.size(), 0);
    int64_t base = 0, next = 0;
    for (int64_t i = 0; i < count_ && !stop.After(1); ++i) {
      int64_t offset = base;
      for (size_t k = 0; k < lengths_.size(); ++k) {
        // Indices in shared memory can change after Check().
        const int64_t index = Index(args, next++), length = lengths_[k];
        offset += strides_[k] *
                  std::clamp<int64_t>(index < 0 ? index + length : index, 0,
                                      length - 1);
      }
      body(i, offset);
      for (size_t axis = grid_.size(); axis-- > 0;) {
        base += grid_strides_[axis];
        if (++at[axis] < grid_[axis]) break;
        base -= grid_strides_[axis] * grid_[axis];
        at[axis] = 0;
      }
    }
  }

 private:
  int64_t Index(const KernelArgs& args, int64_t i) const {
    return wide_ ? args.input<int64_t>(1)[i] : args.input<int32_t>(1)[i];
  }

  Dims shape_;
  int64_t count_ = 0;
  int64_t cell_ = 1;
  bool wide_ = false;

  // The data's axes on which the indices are coordinates.
  int first_axis_ = 0;
  Dims lengths_;
  Dims strides_;

  // An index's own position gives the other coordinates.
  Dims grid_;
  Dims grid_strides_;
};

}  // namespace tensord::scatter

#endif  // TENSORD_KERNELS_SCATTER_TARGETS_H_
