#include "kernels/linear/epilogue.h"

#include <algorithm>
#include <array>

namespace tensord::linear {

Epilogue::Matrix::Matrix(DType dtype, DimsView shape)
    : dtype(dtype),
      row_stride(shape[0] > 1 ? shape[1] * Width(dtype) : 0),
      column_stride(shape[1] > 1 ? Width(dtype) : 0) {}

Epilogue::Epilogue(ElementwiseSpec program, TensorTypes inputs,
                   const Tiling& tiling, bool any_sink)
    : group_columns_(tiling.columns),
      result_columns_(inputs[0].shape[1]),
      result_(program.program.empty()
                  ? inputs[0].dtype
                  : InferTypes(program, inputs)->outputs[0].dtype,
              inputs[0].shape) {
  if (any_sink && inputs[0].dtype == DType::kFloat32)
    sink_ = TakeSinkSteps(program, inputs);
  chain_ = *MakeChain(program, inputs);
  if (program.program.size() == 1 && program.program[0].operands[0] == 0 &&
      elementwise::TakesAnyCount(program.program[0].op)) {
    activation_ =
        elementwise::FindSimdMathLoop(program.program[0].op, DType::kFloat32);
  }
  const bool direct = program.program.empty() &&
                      (any_sink || tiling.tile_columns == inputs[0].shape[1]);
  sums_bytes_ =
      direct ? 0 : RoundUp(tiling.tile_rows * tiling.tile_columns * 4, 64);
  for (const TensorType& type : inputs.subspan(1)) {
    operands_.emplace_back(type.dtype, type.shape);
  }
}

Epilogue::SinkOperands Epilogue::TakeSinkSteps(ElementwiseSpec& program,
                                               TensorTypes inputs) {
  const int count = static_cast<int>(inputs.size());
  std::vector<Instruction>& steps = program.program;
  // Takes the first step if it is `op` of the sums, which no other step reads,
  // and an operand of `shape`.
  const auto take = [&](ElementOp op, const Dims& shape) {
    const auto reads_sums = [](const Instruction& step) {
      return std::ranges::count(step.operands, 0) > 0;
    };
    if (steps.empty() || steps[0].op != op || !reads_sums(steps[0]) ||
        std::any_of(steps.begin() + 1, steps.end(), reads_sums)) {
      return 0;
    }
    const int other = steps[0].operands[0] + steps[0].operands[1];
    if (other == 0 || inputs[other].shape != shape) return 0;
    steps.erase(steps.begin());
    for (Instruction& step : steps) {
      for (int& operand : step.operands)
        operand = operand == count ? 0 : operand - (operand > count);
    }
    return other;
  };
  SinkOperands sink = {.bias = take(ElementOp::kAdd, {1, inputs[0].shape[1]})};
  const ElementwiseSpec rest = program;
  sink.residual = take(ElementOp::kAdd, inputs[0].shape);
  sink.low = take(ElementOp::kMax, {1, 1});
  sink.high = take(ElementOp::kMin, {1, 1});
  if (steps.empty()) return sink;
  // A residual has the stride of the output, where the sums will not go.
  program = rest;
  return {.bias = sink.bias};
}

matmul::Sink Epilogue::SinkFor(const KernelArgs& args, const Tile& tile,
                               std::byte* scratch) const {
  const auto operand = [&](int i) {
    return i == 0 ? nullptr
                  : reinterpret_cast<const float*>(
                        args.input(i + 1) + Offset(operands_[i - 1], tile));
  };
  if (sums_bytes_ > 0) return {scratch, tile.columns, operand(sink_.bias)};
  return {args.output() + Offset(result_, tile),
          result_columns_,
          operand(sink_.bias),
          operand(sink_.residual),
          operand(sink_.low),
          operand(sink_.high)};
}

void Epilogue::Run(const KernelArgs& args, const Tile& tile,
                   std::byte* scratch) const {
  if (sums_bytes_ == 0) return;
  std::byte* result = args.output() + Offset(result_, tile);
  if (activation_ != nullptr) {
    const int64_t rows = tile.columns == result_columns_ ? tile.rows : 1;
    for (int64_t row = 0; row < tile.rows; row += rows) {
      const std::byte* sums = scratch + row * tile.columns * 4;
      activation_(result + row * result_.row_stride, rows * tile.columns, sums,
                  sums, sums);
    }
    return;
  }
  ChainArgs chain = {.rows = tile.rows,
                     .columns = tile.columns,
                     .inputs = {{{scratch, tile.columns * 4}}},
                     .result = result,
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
