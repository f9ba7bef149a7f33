// The operators that convert between real numbers and stored integers.

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/view.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"
#include "server/formats/onnx/quantization.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

// Repeats each element `block` times along `axis`, as far as `shape` reaches.
Expr RepeatBlocks(const NodeContext& context, const Expr& x, int axis,
                  int64_t block) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
  const int64_t length = context.type().shape[axis];
  Dims shape = context.type().shape;
  shape[axis] = CeilDiv(length, block);
  if (type.shape != shape) {
    return Invalid("block_size: ", block, " for ", ToString(context.type()),
                   " needs parameters of shape ", ToString(shape), ", not ",
                   ToString(type.shape));
  }
  block = std::min(block, length);
  ViewSpec view{shape, DenseStrides(shape)};
  view.shape.insert(view.shape.begin() + axis + 1, block);
  view.strides.insert(view.strides.begin() + axis + 1, 0);
  shape[axis] *= block;
  return Slice(context,
               context.Reshape(context.Add(std::move(view), {x}), shape),
               {{axis, 0, length}});
}

// The scale or the zero point as `dtype`, ready to broadcast against the input.
Expr Aligned(const NodeContext& context, std::string_view name, DType dtype) {
  const Expr parameter = context.Cast(context[name], dtype);
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(parameter));
  if (type.elements() == 1) return context.Reshape(parameter, {});
  ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(1));
  if (const int64_t block = context.Int("block_size"); block > 0) {
    return RepeatBlocks(context, parameter, axis, block);
  }
  Dims shape(context.type().rank() - axis, 1);
  shape[0] = context.type().shape[axis];
  ABSL_RETURN_IF_ERROR(CheckLength(name, type.elements(), shape[0]));
  return context.Reshape(parameter, std::move(shape));
}

Expr Shift(const NodeContext& context, ElementOp op, const Expr& x) {
  Expr real = context.Cast(x, DType::kFloat32);
  if (!context.Has("zero_point")) return real;
  return context.Map(op,
                     {real, Aligned(context, "zero_point", DType::kFloat32)});
}

Expr QuantizeLinear(const NodeContext& context) {
  const DType scale = context.type(1).dtype;
  const DType precision =
      context.DTypeOf("precision", IsFloat(scale) ? scale : DType::kFloat32);
  const DType stored = context.Has("zero_point")
                           ? context.type(2).dtype
                           : context.DTypeOf("output_dtype", DType::kUint8);
  const Expr steps =
      context.Map(kDiv, {context.Cast(context.input(), precision),
                         Aligned(context, "scale", precision)});
  return context.Cast(Shift(context, kAdd, context.Map(kRound, {steps})),
                      stored);
}

Expr DequantizeLinear(const NodeContext& context) {
  const Expr real =
      context.Map(kMul, {Shift(context, kSub, context.input()),
                         Aligned(context, "scale", DType::kFloat32)});
  return context.Cast(real,
                      context.DTypeOf("output_dtype", context.type(1).dtype));
}

absl::StatusOr<Values> DynamicQuantizeLinear(const NodeContext& context) {
  const QuantizedTensor y = QuantizeByRange(context, context.input());
  ABSL_ASSIGN_OR_RETURN(Values results,
                        Collect({y.stored, y.scale, y.zero_point}));
  results.resize(context.node().outputs.size());
  return results;
}

// The attribute "saturate" concerns only 8-bit floats.
constexpr OpSchema kQuantizeTable[] = {
    {"QuantizeLinear", 10, QuantizeLinear, "x scale zero_point?",
     "axis:int block_size:int output_dtype:dtype precision:dtype saturate:int"},
    {"DequantizeLinear", 10, DequantizeLinear, "x scale zero_point?",
     "axis:int block_size:int output_dtype:dtype"},
    {"DynamicQuantizeLinear", 11, DynamicQuantizeLinear, "x", "", 3},
    {"com.microsoft.QuantizeLinear", 1, QuantizeLinear, "x scale zero_point?",
     "axis:int"},
    {"com.microsoft.DequantizeLinear", 1, DequantizeLinear,
     "x scale zero_point?", "axis:int"},
};

}  // namespace

absl::Span<const OpSchema> QuantizeOperators() { return kQuantizeTable; }

}  // namespace tensord::formats::onnx_format
