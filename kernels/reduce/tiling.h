// Cuts an extent into blocks, and those into tasks, by its shape alone.

#ifndef TENSORD_KERNELS_REDUCE_TILING_H_
#define TENSORD_KERNELS_REDUCE_TILING_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/stop_check.h"
#include "kernels/core/thread_pool.h"
#include "kernels/reduce/block.h"

namespace tensord::reduce {

struct Tile {
  Block block;
  int64_t in;   // The offset of its first element.
  int64_t out;  // That of its first result, in [outer, parts(), inner].
};

class Tiling {
 public:
  // Blocks are at most [max_outer, length, max_width].
  Tiling(const Extent& extent, int element_bytes, int64_t max_outer,
         int64_t max_width);

  // Also cuts the length, if need be, to have about `tiles` tiles of at least
  // `min_bytes`. Each part has results of its own, for the caller to combine.
  Tiling& CutLength(int64_t tiles, int64_t min_bytes);

  const Extent& extent() const { return extent_; }
  int64_t parts() const { return CeilDiv(extent_.length, part_length_); }
  int64_t part_length() const { return part_length_; }
  int64_t results() const { return extent_.outer * parts() * extent_.inner; }
  int64_t tasks() const { return CeilDiv(tiles(), grain()); }
  int64_t tile_elements() const { return outer_ * part_length_ * width_; }

  // Skips the remaining tiles once a visit has found that it has to stop.
  void ForEach(ThreadPool& pool,
               absl::FunctionRef<void(const Tile&, int thread, StopCheck& stop)>
                   visit) const;

 private:
  int64_t strips() const { return CeilDiv(extent_.inner, width_); }
  int64_t tiles() const {
    return CeilDiv(extent_.outer, outer_) * parts() * strips();
  }
  int64_t grain() const { return GrainFor(tile_elements() * element_bytes_); }

  Extent extent_;
  int element_bytes_;
  int64_t outer_;
  int64_t part_length_;
  int64_t width_;
};

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_TILING_H_
