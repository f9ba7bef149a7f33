// Which loops combine the elements of each type.

#ifndef TENSORD_KERNELS_REDUCE_METHOD_H_
#define TENSORD_KERNELS_REDUCE_METHOD_H_

#include "kernels/core/dtype.h"
#include "kernels/reduce/chain.h"
#include "kernels/reduce/keys.h"
#include "kernels/reduce/loops.h"

namespace tensord::reduce {

struct Method {
  Chain prepare;  // Makes what `loops` take. If empty, they read the input.
  Loops loops;
  Loops totals;  // Combine the results of `loops`, after a cast to their type.
  KeyCode code;

  // The method that goes on from this one's results, of type `partial`.
  Method Continued(DType partial) const;
};

// These take what `prepare` gives. The loops work in `lane`, and any length is
// safe in `total`.
Method SumMethod(Chain prepare, Term term, DType lane, DType total);
Method ProductMethod(Chain prepare, DType lane);
Method KeyMethod(Chain prepare, const KeyCode& code);

}  // namespace tensord::reduce

#endif  // TENSORD_KERNELS_REDUCE_METHOD_H_
