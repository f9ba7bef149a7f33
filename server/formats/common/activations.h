// Activations that take more than one instruction.

#ifndef TENSORD_SERVER_FORMATS_COMMON_ACTIVATIONS_H_
#define TENSORD_SERVER_FORMATS_COMMON_ACTIVATIONS_H_

#include "server/formats/common/emitter.h"

namespace tensord::formats {

// x where it is not negative, and elsewhere alpha (e^(x / width) - 1).
Expr Elu(const Emitter& emit, const Expr& x, double alpha = 1,
         double width = 1);

// x sigmoid(alpha x).
Expr Swish(const Emitter& emit, const Expr& x, double alpha);

}  // namespace tensord::formats

#endif  // TENSORD_SERVER_FORMATS_COMMON_ACTIVATIONS_H_
