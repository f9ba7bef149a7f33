// Takes a tile of sums, while it is in the cache, to its place in the result.

#ifndef TENSORD_KERNELS_LINEAR_EPILOGUE_H_
#define TENSORD_KERNELS_LINEAR_EPILOGUE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/linear/chain.h"
#include "kernels/linear/tiling.h"
#include "kernels/matmul/sink.h"

namespace tensord::linear {

// Immutable and thread-safe.
class Epilogue {
 public:
  // `inputs` are the program's: the matrix of sums, then the operands. They
  // must make a chain. With `any_sink`, the first steps may be a Sink's.
  Epilogue(ElementwiseSpec program, TensorTypes inputs, const Tiling& tiling,
           bool any_sink);

  // One thread's.
  int64_t scratch_bytes() const {
    return sums_bytes_ + chain_.slots * Chain::kSlotBytes;
  }

  // Where the tile's sums are to be written: in the output, if that is all
  // there is to do, and otherwise in `scratch`.
  matmul::Sink SinkFor(const KernelArgs& args, const Tile& tile,
                       std::byte* scratch) const;

  // `args` are the layer's.
  void Run(const KernelArgs& args, const Tile& tile, std::byte* scratch) const;

 private:
  // An operand or the result. A stride is in bytes, and 0 for a length of 1.
  struct Matrix {
    Matrix(DType dtype, DimsView shape);

    DType dtype;
    int64_t row_stride;
    int64_t column_stride;
  };

  // Inputs of the program, or 0 for none.
  struct SinkOperands {
    int bias = 0;
    int residual = 0;
    int low = 0;
    int high = 0;
  };

  static SinkOperands TakeSinkSteps(ElementwiseSpec& program,
                                    TensorTypes inputs);
  int64_t Offset(const Matrix& matrix, const Tile& tile) const;

  int64_t group_columns_;
  int64_t result_columns_;
  SinkOperands sink_;
  Chain chain_;
  elementwise::Loop activation_ = nullptr;  // If that is all the chain.
  std::vector<Matrix> operands_;
  Matrix result_;
  int64_t sums_bytes_;  // 0 if they go straight to the output.
};

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_EPILOGUE_H_
