#include "kernels/pad/writer.h"

#include <algorithm>
#include <utility>

namespace tensord::pad {
namespace {

// With fewer periods than this, copying from the output saves nothing.
constexpr int64_t kManyPeriods = 4;

// In a batch, even past the L1 cache: with fewer, the calls for the borders
// cost more than their cache misses would.
constexpr int64_t kFewestRows = 24;

}  // namespace

Writer::Writer(Geometry geometry, Part part)
    : geometry_(std::move(geometry)),
      part_(part),
      items_(part == Part::kAll ? PlanItemShuffle(geometry_) : std::nullopt),
      frame_(PlanFrame(geometry_)),
      reversal_(PlanReversal(geometry_)) {
  const std::vector<PaddedAxis>& axes = geometry_.axes;
  int64_t outer = 1;
  while (2 * axes[task_level_].dst_stride > kTaskBytes) {
    outer *= axes[task_level_++].output;
  }
  const PaddedAxis& axis = axes[task_level_];
  pieces_ = std::max<int64_t>(axis.output / GrainFor(2 * axis.dst_stride), 1);
  piece_length_ = axis.output / pieces_;
  tasks_ = outer * pieces_;
}

int64_t Writer::table_bytes() const {
  return (items_ ? items_->shuffle.table_bytes() : 0) +
         (reversal_ ? reversal_->table_bytes() : 0);
}

void Writer::Run(const std::byte* input, std::byte* output,
                 ThreadPool& pool) const {
  ParallelRanges(pool, tasks_, 1, [&](int64_t task, int64_t, int) {
    WriteTask(task, input + geometry_.src_offset, output);
  });
}

void Writer::WriteTask(int64_t task, const std::byte* src,
                       std::byte* dst) const {
  const PaddedAxis& axis = geometry_.axes[task_level_];
  const int64_t piece = task % pieces_;
  const int64_t begin = piece * piece_length_;
  const int64_t end =
      piece + 1 == pieces_ ? axis.output : begin + piece_length_;
  int64_t rest = task / pieces_;
  dst += rest * axis.bytes();
  bool body_done = part_ == Part::kBorders;
  for (size_t level = task_level_; level-- > 0;) {
    const PaddedAxis& outer = geometry_.axes[level];
    const int64_t position = rest % outer.output;
    rest /= outer.output;
    const int64_t source = outer.SegmentAt(position, outer.output).source;
    if (source == Segment::kFill) {
      return Fill({src, 0, dst + begin * axis.dst_stride, 0, 1},
                  (end - begin) * axis.dst_stride);
    }
    src += source * outer.src_stride;
    body_done &= source == position - outer.begin;
  }
  WriteRange({task_level_, {src, 0, dst, 0, 1}, body_done}, begin, end);
}

void Writer::WriteWhole(Batch batch) const {
  const copy::Rows rows = batch.rows;
  if (items_ && items_->level == batch.level) {
    const PaddedAxis& along = geometry_.axes[batch.level - 1];
    const int64_t group = items_->shuffle.group();
    if (rows.dst_stride == along.dst_stride && rows.count >= group &&
        (group == 1 || rows.src_stride == along.src_stride)) {
      const copy::Cursor source = {rows.src, rows.src_stride};
      return items_->shuffle.Run(&source, rows.dst, rows.count);
    }
  }
  const PaddedAxis& axis = geometry_.axes[batch.level];
  const bool is_last = batch.level + 1 == geometry_.axes.size();
  if (is_last && frame_ && !batch.body_done) {
    copy::Frame frame = *frame_;
    if (axis.mode == PadMode::kConstant) frame.fill = geometry_.fill.data();
    return routines_.frame(rows, frame);
  }
  int64_t most =
      std::max(CeilDiv(copy::kCachedBytes, axis.bytes()), kFewestRows);
  if (axis.bytes() >= copy::kCachedBytes) most = 1;
  if (is_last && axis.bytes() >= kStreamedRow) most = rows.count;
  for (int64_t first = 0; first < rows.count; first += most) {
    batch.rows = rows.From(first, 0, 0);
    batch.rows.count = std::min(batch.rows.count, most);
    WriteRange(batch, 0, axis.output);
  }
}

void Writer::WriteRange(const Batch& batch, int64_t begin, int64_t end) const {
  const PaddedAxis& axis = geometry_.axes[batch.level];
  const copy::Rows& rows = batch.rows;
  if (const int64_t period = axis.period();
      period > 0 && end - begin >= kManyPeriods * period) {
    WriteRange(batch, begin, begin + period);
    const int64_t periods = (end - begin) / period;
    const int64_t bytes = period * axis.dst_stride;
    std::byte* const first = rows.dst + begin * axis.dst_stride;
    routines_.repeat(
        {first, rows.dst_stride, first + bytes, rows.dst_stride, rows.count},
        bytes, (periods - 1) * bytes);
    begin += periods * period;
  }
  while (begin < end) {
    const Segment segment = axis.SegmentAt(begin, end);
    if (segment.source == Segment::kFill) {
      Fill(rows.From(0, 0, begin * axis.dst_stride),
           segment.length * axis.dst_stride);
    } else {
      WriteSegment({batch.level,
                    rows.From(0, segment.source * axis.src_stride,
                              begin * axis.dst_stride),
                    batch.body_done && segment.source == begin - axis.begin},
                   segment);
    }
    begin += segment.length;
  }
}

void Writer::WriteSegment(const Batch& batch, const Segment& segment) const {
  const auto& [level, rows, body_done] = batch;
  const PaddedAxis& axis = geometry_.axes[level];
  if (level + 1 == geometry_.axes.size()) {
    const int64_t bytes = segment.length * axis.dst_stride;
    if (body_done) return;
    if (segment.step == 1) return routines_.copy(rows, bytes);
    if (segment.step == 0) {
      return routines_.repeat(rows, axis.dst_stride, bytes);
    }
    return Reverse(rows, segment.length);
  }
  // The next batch runs across this one or along the segment, the longer.
  const int64_t src_step = segment.step * axis.src_stride;
  const bool shuffled = items_ && items_->level == level + 1 &&
                        segment.length >= items_->shuffle.group();
  if (segment.length < rows.count && !shuffled) {
    for (int64_t i = 0; i < segment.length; ++i) {
      WriteWhole({level + 1, rows.From(0, i * src_step, i * axis.dst_stride),
                  body_done});
    }
    return;
  }
  for (int64_t i = 0; i < rows.count; ++i) {
    const copy::Rows row = rows.From(i, 0, 0);
    WriteWhole({level + 1,
                {row.src, src_step, row.dst, axis.dst_stride, segment.length},
                body_done});
  }
}

void Writer::Fill(const copy::Rows& rows, int64_t bytes) const {
  routines_.repeat(
      {geometry_.fill.data(), 0, rows.dst, rows.dst_stride, rows.count},
      geometry_.width, bytes);
}

void Writer::Reverse(const copy::Rows& rows, int64_t cells) const {
  const int64_t cell = geometry_.cell();
  if (!reversal_ || cells < reversal_->group()) {
    return routines_.reverse(rows, cell, cells * cell);
  }
  for (int64_t i = 0; i < rows.count; ++i) {
    const copy::Rows row = rows.From(i, 0, 0);
    const copy::Cursor source = {row.src, -cell};
    reversal_->Run(&source, row.dst, cells);
  }
}

}  // namespace tensord::pad
