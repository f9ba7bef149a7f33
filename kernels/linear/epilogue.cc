#include "kernels/linear/epilogue.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace tensord::linear {
namespace {

void CopyRows(const std::byte* from, int64_t from_stride, int64_t rows,
              int64_t bytes, std::byte* to, int64_t to_stride) {
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(to + row * to_stride, from + row * from_stride, bytes);
  }
}

}  // namespace

Epilogue::Epilogue(const ElementwiseSpec& program, TensorTypes inputs,
                   const Tiling& tiling, Backend backend)
    : tiling_(tiling) {
  if (program.program.empty()) {
    result_ = Describe(inputs[0]);
    return;
  }
  Reserve(tiling.tile_rows * tiling.tile_columns * Width(inputs[0].dtype));
  for (const TensorType& type : inputs.subspan(1)) {
    operands_.push_back(Describe(type));
  }
  result_ = Describe(InferTypes(program, inputs)->outputs[0]);
  kernels_.emplace(tiling, [&](int64_t rows, int64_t columns) {
    std::vector<TensorType> tiles(inputs.begin(), inputs.end());
    for (TensorType& type : tiles) {
      type.shape = {std::min(type.shape[0], rows),
                    std::min(type.shape[1], columns)};
    }
    return MakeKernel(program, tiles, {backend});
  });
  kernel_scratch_ = Reserve(kernels_->Max(&Kernel::scratch_bytes));
}

std::byte* Epilogue::PlaceSums(const KernelArgs& args, const Tile& tile,
                               std::byte* scratch) const {
  return kernels_ || result_.copy ? scratch
                                  : args.output() + Offset(result_, tile);
}

void Epilogue::Run(const KernelArgs& args, const Tile& tile,
                   std::byte* scratch) const {
  std::byte* out = args.output() + Offset(result_, tile);
  if (kernels_) {
    std::array<const std::byte*, ElementwiseSpec::kMaxInputs> inputs = {
        scratch};
    size_t count = 1;
    for (const Matrix& operand : operands_) {
      const std::byte* in = args.input(count + 1) + Offset(operand, tile);
      if (const int64_t bytes = tile.columns * operand.width; operand.copy) {
        CopyRows(in, operand.row_stride, tile.rows, bytes,
                 scratch + *operand.copy, bytes);
        in = scratch + *operand.copy;
      }
      inputs[count++] = in;
    }
    std::byte* result = result_.copy ? scratch + *result_.copy : out;
    (*kernels_)[tile].Run({{inputs.data(), count},
                           {&result, 1},
                           scratch + kernel_scratch_,
                           SerialPool()});
  }
  if (const int64_t bytes = tile.columns * result_.width; result_.copy) {
    CopyRows(scratch + *result_.copy, bytes, tile.rows, bytes, out,
             result_.row_stride);
  }
}

Epilogue::Matrix Epilogue::Describe(const TensorType& type) {
  const int width = Width(type.dtype);
  const int64_t rows = type.shape[0], columns = type.shape[1];
  Matrix matrix = {width, rows > 1 ? columns * width : 0,
                   columns > 1 ? width : 0};
  if (rows > 1 && columns > tiling_.tile_columns) {
    matrix.copy = Reserve(tiling_.tile_rows * tiling_.tile_columns * width);
  }
  return matrix;
}

int64_t Epilogue::Reserve(int64_t bytes) {
  return std::exchange(scratch_bytes_, scratch_bytes_ + RoundUp(bytes, 64));
}

int64_t Epilogue::Offset(const Matrix& matrix, const Tile& tile) const {
  return tile.row * matrix.row_stride +
         (tile.group * tiling_.columns + tile.column) * matrix.column_stride;
}

}  // namespace tensord::linear
