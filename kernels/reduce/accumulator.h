// Combines blocks of any length, with loops that take only so much at a time.

#ifndef TENSORD_KERNELS_REDUCE_ACCUMULATOR_H_
#define TENSORD_KERNELS_REDUCE_ACCUMULATOR_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/stop_check.h"
#include "kernels/reduce/block.h"
#include "kernels/reduce/chain.h"
#include "kernels/reduce/method.h"

namespace tensord::reduce {

// Elements that were prepared for the loops.
inline constexpr int64_t kStageBytes = 16 << 10;
using Stage = Buffer<kStageBytes>;

// Runs `chain` on the elements of `block`, and packs the results.
void RunOnBlock(const Chain& chain, const std::byte* in, const Block& block,
                std::byte* out);

class Accumulator {
 public:
  // Fills a Stage with the packed terms of a piece of a block. The piece has
  // all of the block's results, or if the block has one `outer`, may have it.
  using Stager = absl::FunctionRef<void(const std::byte* in, const Block& piece,
                                        std::byte* stage)>;

  // `staged` says that Run() will get a stager.
  Accumulator(Method method, const Extent& extent, bool staged = false);

  const Method& method() const { return method_; }

  // The type of the method's loops, or of its totals if the extent is too long
  // for those.
  DType result() const {
    return (totalled_ ? method_.totals : method_.loops).result;
  }

  // The largest block to run, which has several `outer` only at full width.
  int64_t max_outer() const { return max_outer_; }
  int64_t max_width() const { return max_width_; }

  // `block` is a part of the extent. If it has to stop, `out` holds anything.
  void Run(const std::byte* in, const Block& block, Results& out,
           StopCheck& stop) const;
  void Run(const std::byte* in, const Block& block, Results& out, Stager stager,
           StopCheck& stop) const;

 private:
  int64_t PieceLength(const Block& block) const;
  void RunPiece(const std::byte* in, const Block& piece, std::byte* out,
                Stager stager) const;
  void RunPieces(const std::byte* in, const Block& block, std::byte* out,
                 Stager stager, StopCheck& stop) const;
  void RunGrouped(const std::byte* in, const Block& block, std::byte* out,
                  Stager stager, StopCheck& stop) const;

  Method method_;
  Chain to_total_;
  bool staged_;
  bool totalled_;
  int64_t group_;  // So many rows are taken as one long one.
  int64_t max_outer_;
  int64_t max_width_;
};

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_ACCUMULATOR_H_
