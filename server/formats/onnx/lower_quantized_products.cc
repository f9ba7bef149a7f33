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

constexpr OpSchema kQuantizedProductTable[] = {
    {"ConvInteger", 10, ConvInteger, "x w x_zero_point? w_zero_point?",
     kConvAttributes},
    {"MatMulInteger", 10, MatMulInteger, "a b a_zero_point? b_zero_point?"},
    {"QLinearConv", 10, QLinearConv,
     "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
     kConvAttributes},
    {"QLinearMatMul", 10, QLinearMatMul,
     "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point"},
};

}  // namespace

absl::Span<const OpSchema> QuantizedProductOperators() {
  return kQuantizedProductTable;
}

}  // namespace tensord::formats::onnx_format
