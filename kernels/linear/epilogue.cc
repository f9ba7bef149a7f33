#include "kernels/linear/epilogue.h"

#include <array>

namespace tensord::linear {

Epilogue::Matrix::Matrix(DType dtype, DimsView shape)
    : dtype(dtype),
      row_stride(shape[0] > 1 ? shape[1] * Width(dtype) : 0),
      column_stride(shape[1] > 1 ? Width(dtype) : 0) {}

Epilogue::Epilogue(const ElementwiseSpec& program, TensorTypes inputs,
                   const Tiling& tiling)
    : group_columns_(tiling.columns),
      chain_(*MakeChain(program, inputs)),
      result_(program.program.empty()
                  ? inputs[0].dtype
                  : InferTypes(program, inputs)->outputs[0].dtype,
              inputs[0].shape),
      sums_bytes_(program.program.empty() &&
                          tiling.tile_columns == inputs[0].shape[1]
                      ? 0
                      : RoundUp(tiling.tile_rows * tiling.tile_columns * 4, 64)) {
  for (const TensorType& type : inputs.subspan(1)) {
    operands_.emplace_back(type.dtype, type.shape);
  }
}

std::byte* Epilogue::PlaceSums(const KernelArgs& args, const Tile& tile,
                               std::byte* scratch) const {
  return sums_bytes_ > 0 ? scratch : args.output() + Offset(result_, tile);
}

void Epilogue::Run(const KernelArgs& args, const Tile& tile,
                   std::byte* scratch) const {
  if (sums_bytes_ == 0) return;
  ChainArgs chain = {.rows = tile.rows,
                     .columns = tile.columns,
                     .inputs = {{{scratch, tile.columns * 4}}},
                     .result = args.output() + Offset(result_, tile),
                     .result_stride = result_.row_stride,
                     .result_width = Width(result_.dtype),
                     .slots = scratch + sums_bytes_};
  std::array<int32_t, ElementwiseSpec::kMaxInputs> widened;
  for (int i = 1; i <= std::ssize(operands_); ++i) {
    const Matrix& operand = operands_[i - 1];
    const std::byte* data = args.input(i + 1) + Offset(operand, tile);
    if (Width(operand.dtype) == 1 &&
        operand.row_stride + operand.column_stride == 0) {
      widened[i] = operand.dtype == DType::kInt8 ? static_cast<int8_t>(*data)
                                                 : static_cast<uint8_t>(*data);
      data = reinterpret_cast<const std::byte*>(&widened[i]);
    }
    chain.inputs[i] = {data, operand.row_stride};
  }
  RunChain(chain_, chain);
}

int64_t Epilogue::Offset(const Matrix& matrix, const Tile& tile) const {
  return tile.row * matrix.row_stride +
         (tile.group * group_columns_ + tile.column) * matrix.column_stride;
}

}  // namespace tensord::linear
