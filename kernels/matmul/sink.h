// Where a matrix of sums goes, and the commonest steps on its way there. Our
// own loops take them while the sums are still in registers.

#ifndef TENSORD_KERNELS_MATMUL_SINK_H_
#define TENSORD_KERNELS_MATMUL_SINK_H_

#include <cstdint>

namespace tensord::matmul {

// Strides are in elements, and the sums are 4 bytes wide.
struct Sink {
  void* out;
  int64_t stride;

  // For FLOAT32: min(max(sum + bias + residual, low), high), rounded at each
  // step. Each may be null.
  const float* bias = nullptr;      // One for each column.
  const float* residual = nullptr;  // With rows as far apart as those of `out`.
  const float* low = nullptr;
  const float* high = nullptr;

  // The part from this row and column on.
  Sink From(int64_t row, int64_t column) const {
    const int64_t offset = row * stride + column;
    return {static_cast<float*>(out) + offset,
            stride,
            bias == nullptr ? nullptr : bias + column,
            residual == nullptr ? nullptr : residual + offset,
            low,
            high};
  }
};

}  // namespace tensord::matmul

#endif  // TENSORD_KERNELS_MATMUL_SINK_H_
