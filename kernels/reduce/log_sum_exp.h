// Computes max + log(sum(exp(x - max))), in which nothing overflows.

#ifndef TENSORD_KERNELS_REDUCE_LOG_SUM_EXP_H_
#define TENSORD_KERNELS_REDUCE_LOG_SUM_EXP_H_

#include "kernels/reduce/block.h"
#include "kernels/reduce/chain.h"
#include "kernels/reduce/passes.h"

namespace tensord::reduce {

// `to_float` turns the elements into FLOAT32, the type of the results too. A
// later pass may reduce those in the same way.
Reducer LogSumExpReducer(const Chain& to_float, const Extent& extent);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_LOG_SUM_EXP_H_
