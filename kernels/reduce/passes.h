// A kernel that reduces one axis at a time.

#ifndef TENSORD_KERNELS_REDUCE_PASSES_H_
#define TENSORD_KERNELS_REDUCE_PASSES_H_

#include <cstddef>
#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "kernels/core/kernel.h"
#include "kernels/core/stop_check.h"
#include "kernels/reduce/block.h"
#include "kernels/reduce/chain.h"
#include "kernels/reduce/layout.h"

namespace tensord::reduce {

// How to reduce one extent, a block at a time.
struct Reducer {
  DType input;
  DType result;
  int64_t max_outer;
  int64_t max_width;
  std::function<void(const std::byte* in, const Block& block, Results& out,
                     StopCheck& stop)>
      run;
};

// `plan` is called for each pass, with the result type of the one before, or
// null for the first. An axis gets two passes if that lets threads share it.
// `finish` makes the output from the last pass's results.
KernelPtr MakePasses(
    std::string name, const Layout& layout,
    absl::FunctionRef<Reducer(const Extent&, const DType* partial)> plan,
    absl::FunctionRef<Chain(DType result)> finish);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_PASSES_H_
