// Elementwise work before and after a fold, put together from small loops, so
// that no loop is compiled for every type and kind.

#ifndef TENSORD_KERNELS_REDUCE_CHAIN_H_
#define TENSORD_KERNELS_REDUCE_CHAIN_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/core/dtype.h"
#include "kernels/reduce/keys.h"
#include "kernels/reduce/steps.h"

namespace tensord::reduce {

class Chain {
 public:
  // An empty chain, which copies.
  explicit Chain(DType input) : input_(input), output_(input) {}

  // Each of these appends steps.
  Chain& Then(StepKind kind, const Operands& operands = {});
  Chain& Affine(double offset, double factor, double divisor);
  Chain& Cast(DType dtype);  // As static_cast. A float to an integer must fit.
  Chain& Decode(const KeyCode& code, DType element);

  DType input() const { return input_; }
  DType output() const { return output_; }
  bool empty() const { return steps_.empty(); }

  // Touches exactly `count` elements on each side, which do not overlap.
  void Run(const std::byte* in, int64_t count, std::byte* out) const;

 private:
  struct Step {
    StepFunction function;
    Operands operands;
  };

  DType input_;
  DType output_;
  std::vector<Step> steps_;
};

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_CHAIN_H_
