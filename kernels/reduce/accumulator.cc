#include "kernels/reduce/accumulator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/core/shape.h"

namespace tensord::reduce {
namespace {

// Enough input that the cost of starting on a block is lost in it.
constexpr int64_t kBlockBytes = 128 << 10;

// Wider than this, a stage would hold too few rows.
constexpr int64_t kStageWidth = 256;

// A long block of few columns runs fastest as a shorter one of many, which
// fills its vectors. Its results are combined afterwards, so it must stay long
// enough to repay that.
int64_t GroupFor(const Method& method, const Extent& extent, bool staged) {
  const int64_t full = 4 * method.loops.lanes;
  const int64_t room =
      kResultBytes / Width(method.totals.result) / extent.inner;
  const int64_t group = std::bit_floor<uint64_t>(
      std::clamp<int64_t>(std::min(room - 1, extent.length / 32), 1, full));
  // Rows have loops of their own, unless those take only short ones.
  const bool as_rows =
      extent.inner == 1 &&
      (method.loops.max_row_length >= 64 * full ||
       (extent.outer >= 4 && !staged && extent.length < 64 * full));
  const bool fills = extent.inner < full && group * extent.inner >= full;
  return fills && !as_rows ? group : 1;
}

}  // namespace

void RunOnBlock(const Chain& chain, const std::byte* in, const Block& block,
                std::byte* out) {
  block.ForEachRun([&](int64_t offset, int64_t packed, int64_t count) {
    chain.Run(in + offset * Width(chain.input()), count,
              out + packed * Width(chain.output()));
  });
}

Accumulator::Accumulator(Method method, const Extent& extent, bool staged)
    : method_(std::move(method)),
      to_total_(Chain(method_.loops.result).Cast(method_.totals.result)),
      staged_(staged || !method_.prepare.empty()),
      group_(GroupFor(method_, extent, staged_)) {
  const auto [outer, length, inner] = extent;
  const int64_t widest = staged_ ? std::min(inner, kStageWidth) : inner;
  totalled_ = group_ > 1 || PieceLength({1, length, widest, 0, inner}) < length;

  const int64_t results = kResultBytes / Width(result());
  const int64_t strips = CeilDiv(inner, std::min(widest, results));
  max_width_ = strips == 1 ? inner : RoundUp(CeilDiv(inner, strips), 256);

  const int64_t bytes = length * inner * Width(method_.prepare.output());
  int64_t count = (staged_ ? kStageBytes : kBlockBytes) / bytes;
  if (inner == 1 && !staged_) count = RoundUp(count + 1, 4);
  if (strips > 1 || group_ > 1) count = 1;
  max_outer_ = std::clamp<int64_t>(count, 1, results / max_width_);
}

int64_t Accumulator::PieceLength(const Block& block) const {
  const Loops& loops = method_.loops;
  int64_t most = block.is_rows() ? loops.max_row_length : loops.max_length;
  if (staged_) {
    most = std::min(
        most, kStageBytes / Width(method_.prepare.output()) / block.results());
  }
  return std::min(most, block.length);
}

void Accumulator::Run(const std::byte* in, const Block& block, Results& out,
                      StopCheck& stop) const {
  Run(
      in, block, out,
      [&](const std::byte* from, const Block& piece, std::byte* stage) {
        RunOnBlock(method_.prepare, from, piece, stage);
      },
      stop);
}

void Accumulator::Run(const std::byte* in, const Block& block, Results& out,
                      Stager stager, StopCheck& stop) const {
  if (!totalled_) {
    if (!stop.After(block.elements())) RunPiece(in, block, out.bytes, stager);
    return;
  }
  if (group_ == 1) return RunPieces(in, block, out.bytes, stager, stop);
  for (int64_t o = 0; o < block.outer; ++o) {
    RunGrouped(in + o * block.outer_stride * Width(method_.prepare.input()),
               block, out.bytes + o * block.width * Width(result()), stager,
               stop);
  }
}

void Accumulator::RunPiece(const std::byte* in, const Block& piece,
                           std::byte* out, Stager stager) const {
  if (!staged_) return method_.loops.fold(in, piece, method_.code, out);
  Stage stage;
  stager(in, piece, stage.bytes);
  method_.loops.fold(stage.bytes, piece.Packed(), method_.code, out);
}

void Accumulator::RunPieces(const std::byte* in, const Block& block,
                            std::byte* out, Stager stager,
                            StopCheck& stop) const {
  const int64_t most = PieceLength(block);
  const int64_t row_bytes = block.stride * Width(method_.prepare.input());
  Results partial;
  Results total;
  Block piece = block;
  for (int64_t done = 0; done < block.length; done += most) {
    piece.length = std::min(most, block.length - done);
    if (stop.After(piece.elements())) return;
    std::byte* const to = done == 0 ? out : total.bytes;
    RunPiece(in + done * row_bytes, piece,
             to_total_.empty() ? to : partial.bytes, stager);
    if (!to_total_.empty()) to_total_.Run(partial.bytes, block.results(), to);
    if (done > 0) method_.totals.merge(to, block.results(), out);
  }
}

// Takes the block's first `outer`.
void Accumulator::RunGrouped(const std::byte* in, const Block& block,
                             std::byte* out, Stager stager,
                             StopCheck& stop) const {
  const int64_t width = block.width;
  const int64_t left = block.length % group_;
  const int64_t whole = block.length - left;
  Results totals;
  int64_t rows = 0;
  if (whole > 0) {
    RunPieces(
        in, Block::Dense(1, whole / group_, group_ * width), totals.bytes,
        [&](const std::byte* from, const Block& piece, std::byte* stage) {
          stager(from, Block::Dense(1, piece.length * group_, width), stage);
        },
        stop);
    rows = group_;
  }
  if (left > 0) {
    RunPieces(in + whole * width * Width(method_.prepare.input()),
              Block::Dense(1, left, width),
              totals.bytes + rows++ * width * Width(result()), stager, stop);
  }
  method_.totals.fold(totals.bytes, Block::Dense(1, rows, width), {}, out);
}

}  // namespace tensord::reduce
