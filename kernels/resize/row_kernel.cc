#include "kernels/resize/row_kernel.h"

#include <algorithm>
#include <utility>

namespace tensord::resize {
namespace {

// Half of a first-level cache.
constexpr int64_t kBlockBytes = 16 << 10;

}  // namespace

RowKernel::RowKernel(std::string name, const Layout& layout, Windows columns,
                     const Needs& needs)
    : Kernel(std::move(name)),
      rows_(layout.rows),
      columns_(std::move(columns)),
      count_(layout.batch * rows_.out),
      out_row_(layout.out_row),
      in_row_bytes_(layout.in_row * Width(needs.from)),
      out_row_bytes_(layout.out_row * Width(needs.to)),
      skipped_bytes_(needs.skipped_bytes) {
  const int64_t group = layout.columns.empty() ? 1 : kRowsAtOnce;
  grain_ =
      RoundUp(GrainFor(rows_.max_taps * in_row_bytes_ + out_row_bytes_), group);
  block_ = std::min(grain_, count_);
  if (needs.row_bytes > 0) {
    block_ =
        std::min(block_, RoundUp(CeilDiv(kBlockBytes, needs.row_bytes), group));
  }
  threads_ = std::min<int64_t>(needs.threads, CeilDiv(count_, grain_));
  thread_bytes_ = RoundUp(block_ * needs.row_bytes + needs.extra_bytes, 64);
}

void RowKernel::Run(const KernelArgs& args) const {
  ParallelRanges(args.pool, count_, grain_,
                 [&](int64_t begin, int64_t end, int thread) {
                   for (int64_t y = begin;
                        y < end && !args.pool.stop_requested(); y += block_) {
                     RunBlock({rows_, y, std::min(block_, end - y),
                               args.input() + skipped_bytes_, in_row_bytes_},
                              args.scratch + thread * thread_bytes_,
                              args.output() + y * out_row_bytes_);
                   }
                 });
}

}  // namespace tensord::resize
