// Convolutions and products of 8-bit tensors. Each is written as a product of
// wider numbers, which the planner narrows again.

#include "absl/status/status_macros.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/products.h"
#include "server/formats/onnx/lower_products.h"
#include "server/formats/onnx/quantization.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;
using enum Granularity;

// Adds the input `name`, if the node has it, to FLOAT32 numbers.
Expr AddBiasOf(const NodeContext& context, std::string_view name,
               const Expr& x) {
  if (!context.Has(name)) return x;
  Expr sum =
      context.Map(kAdd, {x, context.Cast(context[name], DType::kFloat32)});
  ABSL_ASSIGN_OR_RETURN(const TensorType result, context.TypeOf(sum));
  const Dims shape = context.TypeOf(x)->shape;
  if (result.shape == shape) return sum;
  return Invalid(name, ": does not broadcast to the product's shape, ",
                 ToString(shape));
}

Expr ConvInteger(const NodeContext& context) {
  return Convolve(
      context, ReadQuantized(context, "x").Center(context, DType::kInt32),
      ReadQuantized(context, "w", kFirstAxis).Center(context, DType::kInt32));
}

Expr MatMulInteger(const NodeContext& context) {
  return formats::MatMul(
      context, ReadQuantized(context, "a", kRow).Center(context, DType::kInt32),
      ReadQuantized(context, "b", kColumn).Center(context, DType::kInt32));
}

Expr QLinearConv(const NodeContext& context) {
  const QuantizedTensor x = ReadQuantized(context, "x");
  const QuantizedTensor w = ReadQuantized(context, "w", kFirstAxis);
  Expr sums = Convolve(context, x.Center(context, DType::kFloat32),
                       w.Center(context, DType::kFloat32));
  if (context.Has("B")) {
    const Expr bias = context.Cast(context["B"], DType::kFloat32);
    sums = context.Map(kAdd, {sums, PerChannel(context, "B", bias, sums)});
  }
  Expr scale = context.Map(kMul, {x.scale, w.scale});
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(scale));
  if (type.rank() > 0) scale = PerChannel(context, "w_scale", scale, sums);
  return QuantizeResult(context, context.Map(kMul, {sums, scale}));
}

Expr QLinearMatMul(const NodeContext& context) {
  return QuantizeResult(
      context, MultiplyQuantized(context, ReadQuantized(context, "a", kRow),
                                 ReadQuantized(context, "b", kColumn)));
}

// The bias counts in the steps of the sums. Without y_scale, the result is
// real.
Expr QGemm(const NodeContext& context) {
  const auto factor = [&](int index, std::string_view name,
                          std::string_view flag, Granularity granularity) {
    const Expr stored = context.Flag(flag)
                            ? TransposeMatrices(context, context.input(index))
                            : context.input(index);
    if (!stored.ok()) return QuantizedTensor{stored, stored, stored};
    return MakeQuantized(context, name, *stored, context.input(index + 1),
                         context.input(index + 2), granularity);
  };
  for (const int index : {0, 3}) {
    if (context.type(index).rank() == 2) continue;
    return Invalid(index == 0 ? "a" : "b", ": ", ToString(context.type(index)),
                   " is not a matrix");
  }
  const QuantizedTensor a = factor(0, "a", "transA", kTensor);
  const QuantizedTensor b = factor(3, "b", "transB", kColumn);
  Expr sums = formats::MatMul(context, a.Center(context, DType::kFloat32),
                              b.Center(context, DType::kFloat32));
  sums = AddBiasOf(context, "c", sums);
  const Expr scale = context.MapWith(
      kMul, context.Map(kMul, {a.scale, b.scale}), context.Real("alpha", 1));
  const Expr y = context.Map(kMul, {sums, scale});
  return context.Has("y_scale") ? QuantizeResult(context, y) : y;
}

Expr DynamicQuantizeMatMul(const NodeContext& context) {
  return AddBiasOf(
      context, "bias",
      MultiplyQuantized(context, QuantizeByRange(context, context.input()),
                        ReadQuantized(context, "b", kColumn)));
}

Expr MatMulIntegerToFloat(const NodeContext& context) {
  const Expr y = MultiplyQuantized(context, ReadQuantized(context, "a", kRow),
                                   ReadQuantized(context, "b", kColumn));
  return context.Cast(AddBiasOf(context, "bias", y), context.type(2).dtype);
}

constexpr OpSchema kQuantizedProductTable[] = {
    {"ConvInteger", 10, ConvInteger, "x w x_zero_point? w_zero_point?",
     kConvAttributes},
    {"MatMulInteger", 10, MatMulInteger, "a b a_zero_point? b_zero_point?"},
    {"QLinearConv", 10, QLinearConv,
     "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
     kConvAttributes},
    {"QLinearMatMul", 10, QLinearMatMul,
     "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point"},
    {"com.microsoft.QGemm", 1, QGemm,
     "a a_scale a_zero_point b b_scale b_zero_point c? y_scale? y_zero_point?",
     "alpha:float transA:int transB:int"},
    {"com.microsoft.DynamicQuantizeMatMul", 1, DynamicQuantizeMatMul,
     "a b b_scale b_zero_point? bias?"},
    {"com.microsoft.MatMulIntegerToFloat", 1, MatMulIntegerToFloat,
     "a b a_scale b_scale a_zero_point? b_zero_point? bias?"},
};

}  // namespace

absl::Span<const OpSchema> QuantizedProductOperators() {
  return kQuantizedProductTable;
}

}  // namespace tensord::formats::onnx_format
