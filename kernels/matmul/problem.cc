#include "kernels/matmul/problem.h"

#include <algorithm>

namespace tensord::matmul {

Problem::Problem(TensorTypes inputs)
    : dtype(inputs[0].dtype),
      rows(inputs[0].shape.end()[-2]),
      depth(inputs[0].shape.back()),
      columns(inputs[1].shape.back()),
      batch(std::max(inputs[0].rank(), inputs[1].rank()) - 2, 1) {
  for (int i = 0; i < 2; ++i) {
    Dims shape = inputs[i].shape;
    shape.insert(shape.begin(), batch.size() + 2 - shape.size(), 1);
    strides[i] = DenseStrides(shape);
    for (size_t axis = 0; axis < batch.size(); ++axis) {
      if (shape[axis] == 1) {
        strides[i][axis] = 0;
      } else {
        batch[axis] = shape[axis];
      }
    }
  }
}

std::array<int64_t, 2> Problem::Locate(int64_t index) const {
  std::array<int64_t, 2> starts = {};
  for (size_t axis = batch.size(); axis-- > 0; index /= batch[axis]) {
    for (int i = 0; i < 2; ++i) {
      starts[i] += index % batch[axis] * strides[i][axis];
    }
  }
  return starts;
}

}  // namespace tensord::matmul
