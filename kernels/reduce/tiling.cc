#include "kernels/reduce/tiling.h"

#include <algorithm>

namespace tensord::reduce {

Tiling::Tiling(const Extent& extent, int element_bytes, int64_t max_outer,
               int64_t max_width)
    : extent_(extent),
      element_bytes_(element_bytes),
      outer_(std::min(extent.outer, max_outer)),
      part_length_(extent.length),
      width_(std::min(extent.inner, max_width)) {}

Tiling& Tiling::CutLength(int64_t tiles, int64_t min_bytes) {
  const int64_t parts =
      std::min(tiles / this->tiles(),
               extent_.length * width_ * element_bytes_ / min_bytes);
  if (parts > 1) {
    // Whole vectors keep the parts as well aligned as the input.
    part_length_ = RoundUp(CeilDiv(extent_.length, parts), 64);
    part_length_ = std::min(part_length_, extent_.length);
    outer_ = 1;
  }
  return *this;
}

void Tiling::ForEach(
    ThreadPool& pool,
    absl::FunctionRef<void(const Tile&, int thread, StopCheck& stop)> visit)
    const {
  const int64_t length = extent_.length;
  const int64_t inner = extent_.inner;
  const int64_t strips = this->strips();
  const int64_t parts = this->parts();
  const auto tile = [&](int64_t index) -> Tile {
    const int64_t w = index % strips * width_;
    const int64_t part = index / strips % parts;
    const int64_t o = index / strips / parts * outer_;
    const int64_t i = part * part_length_;
    return {.block = {std::min(outer_, extent_.outer - o),
                      std::min(part_length_, length - i),
                      std::min(width_, inner - w), length * inner, inner},
            .in = (o * length + i) * inner + w,
            .out = (o * parts + part) * inner + w};
  };
  ParallelRanges(pool, tiles(), grain(),
                 [&](int64_t begin, int64_t end, int thread) {
                   StopCheck stop(pool);
                   for (int64_t i = begin; i < end && !stop.stopped(); ++i) {
                     visit(tile(i), thread, stop);
                   }
                 });
}

}  // namespace tensord::reduce
