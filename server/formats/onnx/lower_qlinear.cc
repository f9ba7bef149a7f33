// The com.microsoft operators that dequantize their inputs, do what a float
// operator does, and quantize its result.

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/concat.h"
#include "kernels/reduce/reduce.h"
#include "kernels/softmax/softmax.h"
#include "server/formats/common/errors.h"
#include "server/formats/onnx/lower_families.h"
#include "server/formats/onnx/quantization.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

Expr RealInput(const NodeContext& context, std::string_view name) {
  return ReadQuantized(context, name).Dequantize(context);
}

Expr QLinearBinary(const NodeContext& context, ElementOp op) {
  return QuantizeResult(context, context.Map(op, {RealInput(context, "a"),
                                                  RealInput(context, "b")}));
}

Expr QLinearWhere(const NodeContext& context) {
  return QuantizeResult(
      context, context.Map(kSelect, {context.input(), RealInput(context, "a"),
                                     RealInput(context, "b")}));
}

Expr QLinearSigmoid(const NodeContext& context) {
  return QuantizeResult(context,
                        context.Map(kSigmoid, {RealInput(context, "x")}));
}

Expr QLinearLeakyRelu(const NodeContext& context) {
  const Expr x = RealInput(context, "x");
  const Expr leaked = context.MapWith(kMul, x, context.Real("alpha", 0.01));
  return QuantizeResult(
      context,
      context.Map(kSelect, {context.MapWith(kLess, x, 0.0), leaked, x}));
}

Expr QLinearSoftmax(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(-1));
  const Dims shape = context.type().shape;
  Dims spanned = shape;
  // Before that opset, Softmax spanned all the axes from "axis" on.
  if (context.Int("opset") < 13) {
    spanned.resize(axis);
    spanned.push_back(Product(DimsView(shape).subspan(axis)));
  }
  const Expr y = context.Add(
      SoftmaxSpec{axis}, {context.Reshape(RealInput(context, "x"), spanned)});
  return QuantizeResult(context, context.Reshape(y, shape));
}

Expr QLinearAveragePool(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(PoolSpec spec, ReadPool(context, PoolKind::kAverage));
  if (context.Flag("channels_last")) spec.layout = PoolLayout::kChannelsLast;
  return QuantizeResult(
      context, context.Add(std::move(spec), {RealInput(context, "x")}));
}

Expr QLinearGlobalAveragePool(const NodeContext& context) {
  const int last = context.Flag("channels_last") ? 1 : 0;
  const ReduceSpec mean{
      .kind = ReduceKind::kMean,
      .axes = Sequence(2 - last, context.type().rank() - last),
      .keep_dims = true,
      .noop_with_empty_axes = true};
  return QuantizeResult(context, context.Add(mean, {RealInput(context, "x")}));
}

// After the result's scale and zero point, each part comes with its own.
Expr QLinearConcat(const NodeContext& context) {
  const Values inputs = context.inputs();
  if (inputs.size() % 3 != 2) {
    return Invalid("inputs: it has ", inputs.size(),
                   " but takes 2, and 3 for each part");
  }
  Values parts;
  for (size_t i = 2; i < inputs.size(); i += 3) {
    const QuantizedTensor part =
        MakeQuantized(context, "part", inputs[i], inputs[i + 1], inputs[i + 2]);
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(),
                          QuantizeResult(context, part.Dequantize(context)));
  }
  return context.builder().Add(ConcatSpec{context.Int("axis")},
                               std::move(parts));
}

constexpr std::string_view kOneQuantized =
    "x x_scale x_zero_point? y_scale y_zero_point?";
constexpr std::string_view kTwoQuantized =
    "a a_scale a_zero_point? b b_scale b_zero_point? y_scale y_zero_point?";

constexpr OpSchema kQLinearTable[] = {
    {"com.microsoft.QLinearAdd", 1, With<QLinearBinary, kAdd>, kTwoQuantized},
    {"com.microsoft.QLinearMul", 1, With<QLinearBinary, kMul>, kTwoQuantized},
    {"com.microsoft.QLinearWhere", 1, QLinearWhere,
     "condition a a_scale a_zero_point b b_scale b_zero_point y_scale "
     "y_zero_point"},
    {"com.microsoft.QLinearSigmoid", 1, QLinearSigmoid, kOneQuantized},
    {"com.microsoft.QLinearLeakyRelu", 1, QLinearLeakyRelu, kOneQuantized,
     "alpha:float"},
    {"com.microsoft.QLinearSoftmax", 1, QLinearSoftmax, kOneQuantized,
     "axis:int opset!int"},
    {"com.microsoft.QLinearAveragePool", 1, QLinearAveragePool, kOneQuantized,
     "kernel_shape!ints strides:ints pads:ints ceil_mode:int "
     "auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER count_include_pad:int "
     "channels_last:int"},
    {"com.microsoft.QLinearGlobalAveragePool", 1, QLinearGlobalAveragePool,
     kOneQuantized, "channels_last:int"},
    {"com.microsoft.QLinearConcat", 1, QLinearConcat,
     "y_scale y_zero_point parts+", "axis!int"},
};

}  // namespace

absl::Span<const OpSchema> QLinearOperators() { return kQLinearTable; }

}  // namespace tensord::formats::onnx_format
