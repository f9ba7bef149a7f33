// Writes a pad's output with vector loops.

#ifndef TENSORD_KERNELS_PAD_WRITER_H_
#define TENSORD_KERNELS_PAD_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/copy/rows.h"
#include "kernels/copy/shuffle.h"
#include "kernels/core/thread_pool.h"
#include "kernels/pad/geometry.h"
#include "kernels/pad/shortcuts.h"

namespace tensord::pad {

// Walks the axes segment by segment. Each step serves a batch of rows or planes
// that fits the L1 cache, or of long rows the L2, so that the innermost loops
// have one size and no branches. Immutable.
class Writer {
 public:
  enum class Part {
    kAll,
    kBorders,  // The elements that are in the body on every axis are in place.
  };

  Writer(Geometry geometry, Part part);

  bool shuffles() const { return items_.has_value(); }
  int64_t table_bytes() const;

  void Run(const std::byte* input, std::byte* output, ThreadPool& pool) const;

 private:
  // Some instances of one axis, which start at its position 0 on both sides.
  struct Batch {
    size_t level;
    copy::Rows rows;
    bool body_done;
  };

  void WriteTask(int64_t task, const std::byte* src, std::byte* dst) const;
  void WriteWhole(Batch batch) const;
  void WriteRange(const Batch& batch, int64_t begin, int64_t end) const;

  // In these, the batch starts at the segment instead.
  void WriteSegment(const Batch& batch, const Segment& segment) const;
  void Fill(const copy::Rows& rows, int64_t bytes) const;
  void Reverse(const copy::Rows& rows, int64_t cells) const;

  Geometry geometry_;
  Part part_;
  copy::RowRoutines routines_ = copy::SelectRowRoutines();
  std::optional<ItemShuffle> items_;
  std::optional<copy::Frame> frame_;
  std::optional<copy::Shuffle> reversal_;

  // A task is one piece of this axis, at one position on those before it.
  size_t task_level_ = 0;
  int64_t piece_length_;
  int64_t pieces_;
  int64_t tasks_;
};

}  // namespace tensord::pad

#endif  // TENSORD_KERNELS_PAD_WRITER_H_
