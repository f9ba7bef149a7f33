// oneDNN's reorder, for moving bits unchanged.

#ifndef TENSORD_KERNELS_COPY_REORDER_H_
#define TENSORD_KERNELS_COPY_REORDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "kernels/copy/layout.h"
#include "kernels/core/thread_pool.h"
#include "kernels/onednn/primitive.h"

namespace tensord::copy {

class Reorder {
 public:
  // Moves a cell of `cell` bytes for each position on `axes`, whose strides are
  // positive multiples of `width`, as is `cell`. Returns nothing unless oneDNN
  // generates code for it.
  static std::optional<Reorder> Plan(absl::Span<const StridedAxis> axes,
                                     int64_t cell, int width, int threads);

  const std::string& name() const { return primitive_.name(); }
  int64_t scratch_bytes() const { return primitive_.scratch_bytes(); }

  void Run(const std::byte* src, std::byte* dst, std::byte* scratch,
           ThreadPool& pool) const {
    primitive_.Run(src, dst, scratch, parallel_ ? pool : SerialPool());
  }

 private:
  Reorder(onednn::Primitive primitive, bool parallel)
      : primitive_(std::move(primitive)), parallel_(parallel) {}

  onednn::Primitive primitive_;
  bool parallel_;
};

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_REORDER_H_
