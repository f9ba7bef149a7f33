// The implementations. Both take a program that has passed InferTypes().

#ifndef TENSORD_KERNELS_ELEMENTWISE_KERNELS_H_
#define TENSORD_KERNELS_ELEMENTWISE_KERNELS_H_

#include "kernels/elementwise/elementwise.h"

namespace tensord::elementwise {

// Runs the program on one element at a time, in the widest types.
KernelPtr MakeReferenceKernel(const ElementwiseSpec& spec, TensorTypes inputs);

// Runs the program on one tile at a time, with a vector loop for each step.
KernelPtr MakeProgramKernel(const ElementwiseSpec& spec, TensorTypes inputs,
                            int threads);

}  // namespace tensord::elementwise

#endif  // TENSORD_KERNELS_ELEMENTWISE_KERNELS_H_
