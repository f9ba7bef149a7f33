#include "kernels/copy/blocks.h"

namespace tensord::copy {
namespace {

StridedAxis LoopOver(const Split& split) {
  return {split.pieces(), split.step * split.axis.src_stride,
          split.step * split.axis.dst_stride};
}

}  // namespace

Blocks::Blocks(absl::Span<const StridedAxis> outer, Split rows, Split columns,
               int64_t bytes)
    : loops_(outer.rbegin(), outer.rend()) {
  for (const Split& split : {rows, columns}) {
    if (split.pieces() == 1) continue;
    const StridedAxis loop = LoopOver(split);
    loops_.insert(std::ranges::lower_bound(loops_, loop.dst_stride, {},
                                           &StridedAxis::dst_stride),
                  loop);
  }
  for (const StridedAxis& loop : loops_) count_ *= loop.length;
  rows_ = ExtentOf(rows);
  columns_ = ExtentOf(columns);
  grain_ = GrainFor(2 * bytes / count_);
}

Blocks::Extent Blocks::ExtentOf(const Split& split) const {
  // An axis in one piece has no loop. It gets the index past them, always 0.
  const size_t loop =
      std::ranges::find(loops_, LoopOver(split)) - loops_.begin();
  return {loop, split.pieces() - 1, split.step, split.longest()};
}

void Blocks::ForEach(const std::byte* src, std::byte* dst, ThreadPool& pool,
                     const Body& body) const {
  if (count_ == 1) return body({src, dst, rows_.last, columns_.last, src, dst});
  ParallelRanges(pool, count_, grain_, [&](int64_t begin, int64_t end, int) {
    Visit(src, dst, begin, end, body);
  });
}

void Blocks::Visit(const std::byte* src, std::byte* dst, int64_t begin,
                   int64_t end, const Body& body) const {
  // A cell may be split too, and so may add a loop.
  int64_t index[kMaxRank + 2] = {};
  int64_t from = 0;
  int64_t to = 0;
  for (int64_t rest = begin, i = 0; rest > 0; rest /= loops_[i++].length) {
    index[i] = rest % loops_[i].length;
    from += index[i] * loops_[i].src_stride;
    to += index[i] * loops_[i].dst_stride;
  }
  for (int64_t at = begin; at < end; ++at) {
    Block block = {src + from, dst + to, rows_.At(index), columns_.At(index)};
    if (at + 1 < count_) {
      size_t i = 0;
      for (; index[i] + 1 == loops_[i].length; index[i++] = 0) {
        from -= index[i] * loops_[i].src_stride;
        to -= index[i] * loops_[i].dst_stride;
      }
      ++index[i];
      from += loops_[i].src_stride;
      to += loops_[i].dst_stride;
    }
    block.next_src = src + from;
    block.next_dst = dst + to;
    body(block);
  }
}

}  // namespace tensord::copy
