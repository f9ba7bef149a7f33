// Takes a tile of sums, while it is in the cache, to its place in the result.

#ifndef TENSORD_KERNELS_LINEAR_EPILOGUE_H_
#define TENSORD_KERNELS_LINEAR_EPILOGUE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/elementwise/elementwise.h"
#include "kernels/linear/tiling.h"

namespace tensord::linear {

// Immutable and thread-safe.
class Epilogue {
 public:
  // `inputs` are the program's: the matrix of sums, then the operands.
  Epilogue(const ElementwiseSpec& program, TensorTypes inputs,
           const Tiling& tiling, Backend backend);

  // One thread's.
  int64_t scratch_bytes() const { return scratch_bytes_; }

  // Where the tile's sums are to be written: in the output, if that is all
  // there is to do, and otherwise in `scratch`.
  std::byte* PlaceSums(const KernelArgs& args, const Tile& tile,
                       std::byte* scratch) const;

  // `args` are the layer's.
  void Run(const KernelArgs& args, const Tile& tile, std::byte* scratch) const;

 private:
  // An operand or the result.
  struct Matrix {
    int width;
    int64_t row_stride;     // In bytes, and 0 if it has one row.
    int64_t column_stride;  // Likewise.

    // The program takes dense tiles. Where a tile of this is not, it goes
    // through this place in the scratch memory.
    std::optional<int64_t> copy;
  };

  Matrix Describe(const TensorType& type);
  int64_t Reserve(int64_t bytes);
  int64_t Offset(const Matrix& matrix, const Tile& tile) const;

  Tiling tiling_;
  int64_t scratch_bytes_ = 0;  // The sums come first.
  std::vector<Matrix> operands_;
  Matrix result_;
  std::optional<ByTileShape<Kernel>> kernels_;
  int64_t kernel_scratch_ = 0;
};

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_EPILOGUE_H_
