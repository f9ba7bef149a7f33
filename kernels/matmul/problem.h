// The shapes of a batch of products.

#ifndef TENSORD_KERNELS_MATMUL_PROBLEM_H_
#define TENSORD_KERNELS_MATMUL_PROBLEM_H_

#include <array>
#include <cstdint>

#include "kernels/core/tensor_type.h"

namespace tensord::matmul {

struct Problem {
  // `inputs` must be valid for a MatMulSpec.
  explicit Problem(TensorTypes inputs);

  // Where the two factors of the batch's product `index` start, in elements.
  std::array<int64_t, 2> Locate(int64_t index) const;

  DType dtype;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Dims batch;
  std::array<Dims, 2> strides;  // Of each input on the batch's axes.
};

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_PROBLEM_H_
