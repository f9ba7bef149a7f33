// Pad, one element at a time.

#ifndef TENSORD_KERNELS_PAD_REFERENCE_H_
#define TENSORD_KERNELS_PAD_REFERENCE_H_

#include "kernels/core/kernel.h"
#include "kernels/pad/problem.h"

namespace tensord::pad {

KernelPtr MakeReference(Problem problem);

}  // namespace tensord::pad

#endif  // TENSORD_KERNELS_PAD_REFERENCE_H_
