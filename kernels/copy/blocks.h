// Cuts a strided copy into blocks and visits them.

#ifndef TENSORD_KERNELS_COPY_BLOCKS_H_
#define TENSORD_KERNELS_COPY_BLOCKS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "kernels/copy/layout.h"
#include "kernels/core/thread_pool.h"

namespace tensord::copy {

// An axis in pieces of `step` positions. The last piece takes what is left
// over too, so none is too short for a vector loop.
struct Split {
  StridedAxis axis;
  int64_t step = 1;

  int64_t pieces() const { return std::max<int64_t>(axis.length / step, 1); }
  int64_t longest() const { return axis.length - (pieces() - 1) * step; }
};

// It has one position on each outer axis, and one piece of the rows and of the
// columns.
struct Block {
  const std::byte* src;
  std::byte* dst;
  int64_t rows;
  int64_t columns;
  // Those of the next block; for the last, its own.
  const std::byte* next_src;
  const std::byte* next_dst;
};

// Visits blocks in the destination's order.
class Blocks {
 public:
  using Body = std::function<void(const Block&)>;

  // `bytes` is the size of the whole copy.
  Blocks(absl::Span<const StridedAxis> outer, Split rows, Split columns,
         int64_t bytes);

  int64_t count() const { return count_; }

  void ForEach(const std::byte* src, std::byte* dst, ThreadPool& pool,
               const Body& body) const;

 private:
  // The number of positions in a piece, which depends on one of the loops.
  struct Extent {
    size_t loop;
    int64_t last_piece;
    int64_t usual;
    int64_t last;

    int64_t At(const int64_t* index) const {
      return index[loop] == last_piece ? last : usual;
    }
  };

  Extent ExtentOf(const Split& split) const;
  void Visit(const std::byte* src, std::byte* dst, int64_t begin, int64_t end,
             const Body& body) const;

  std::vector<StridedAxis> loops_;  // The innermost first.
  Extent rows_;
  Extent columns_;
  int64_t count_ = 1;
  int64_t grain_;
};

}  // namespace tensord::copy

#endif  // TENSORD_KERNELS_COPY_BLOCKS_H_
