// Arithmetic on elements, Softmax and TopK.

#include <limits>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/softmax/softmax.h"
#include "kernels/top_k/top_k.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

Expr Unary(const NodeContext& context, ElementOp op) {
  return context.Map(op, {context.input()});
}

// Until opset 7, "axis" said where the axes of B start among those of A.
Expr SecondOperand(const NodeContext& context) {
  if (!context.Flag("broadcast") || !context.Has("axis"))
    return context.input(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(0));
  return Unsqueeze(
      context, context.input(1),
      Sequence(context.type(1).rank(), context.type().rank() - axis));
}

Expr Binary(const NodeContext& context, ElementOp op) {
  return context.Map(op, {context.input(), SecondOperand(context)});
}

Expr Swapped(const NodeContext& context, ElementOp op) {
  return context.Map(op, {SecondOperand(context), context.input()});
}

Expr Variadic(const NodeContext& context, ElementOp op) {
  Expr result = context.input();
  for (size_t i = 1; i < context.node().inputs.size(); ++i) {
    result = context.Map(op, {result, context.input(i)});
  }
  return result;
}

Expr Mean(const NodeContext& context) {
  return context.MapWith(kDiv, Variadic(context, kAdd),
                         int64_t{std::ssize(context.node().inputs)});
}

Expr Tan(const NodeContext& context) {
  return context.Map(kDiv, {Unary(context, kSin), Unary(context, kCos)});
}

Expr IsNan(const NodeContext& context) {
  return context.Map(kNotEqual, {context.input(), context.input()});
}

Expr IsInf(const NodeContext& context) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const bool positive = context.Flag("detect_positive", true);
  const bool negative = context.Flag("detect_negative", true);
  if (positive != negative) {
    return context.MapWith(kEqual, context.input(), positive ? kInf : -kInf);
  }
  if (positive) return context.MapWith(kEqual, Unary(context, kAbs), kInf);
  return Expand(context, context.Literal(0.0, DType::kBool),
                context.type().shape);
}

Expr Mod(const NodeContext& context) {
  return Binary(context, context.Flag("fmod") ? kRem : kFloorMod);
}

Expr Where(const NodeContext& context) {
  return context.Map(kSelect,
                     {context.input(0), context.input(1), context.input(2)});
}

Expr Relu(const NodeContext& context) {
  return context.MapWith(kMax, context.input(), 0.0);
}

Expr Clip(const NodeContext& context) {
  Expr result = context.input();
  for (const auto& [bound, op] : {std::pair("min", kMax), {"max", kMin}}) {
    if (!context.Has(bound)) continue;
    const Expr value = context.Reshape(context[bound], {});
    result =
        context.Map(op, {result, context.Cast(value, context.type().dtype)});
  }
  return result;
}

Expr Cast(const NodeContext& context) {
  return context.Cast(context.input(),
                      context.DTypeOf("to", context.type().dtype));
}

Expr CastLike(const NodeContext& context) {
  return context.Cast(context.input(), context.type(1).dtype);
}

Expr Softmax(const NodeContext& context, bool log) {
  if (context.opset() >= 13) {
    return context.Add(SoftmaxSpec{context.Int("axis", -1), log},
                       {context.input()});
  }
  // Earlier, it spanned all the axes from "axis" on.
  ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(1));
  const Dims shape = context.type().shape;
  Dims rows(shape.begin(), shape.begin() + axis);
  rows.push_back(Product(DimsView(shape).subspan(axis)));
  return context.Reshape(context.Add(SoftmaxSpec{-1, log},
                                     {context.Reshape(context.input(), rows)}),
                         shape);
}

absl::StatusOr<Values> TopK(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int64_t k, context.OneInt("k", context["k"]));
  ABSL_ASSIGN_OR_RETURN(
      Values results,
      context.builder().AddMultiple(
          TopKSpec{k, context.Int("axis", -1), context.Flag("largest", true)},
          {context.input()}));
  results.resize(context.node().outputs.size());
  return results;
}

constexpr std::string_view kOldBroadcast = "broadcast:int axis:int";

// The attributes "saturate" and "round_mode" concern only 8-bit floats.
constexpr OpSchema kArithmeticTable[] = {
    {"Cast", 6, Cast, "input",
     "to!dtype saturate:int round_mode:up|down|nearest"},
    {"CastLike", 15, CastLike, "input target_type",
     "saturate:int round_mode:up|down|nearest"},
    {"Add", 6, With<Binary, kAdd>, "A B", kOldBroadcast},
    {"Sub", 6, With<Binary, kSub>, "A B", kOldBroadcast},
    {"Mul", 6, With<Binary, kMul>, "A B", kOldBroadcast},
    {"Div", 6, With<Binary, kDiv>, "A B", kOldBroadcast},
    {"Mod", 10, Mod, "A B", "fmod:int"},
    {"Pow", 1, With<Binary, kPow>, "X Y", kOldBroadcast},
    {"Neg", 6, With<Unary, kNeg>, "X"},
    {"Abs", 6, With<Unary, kAbs>, "X"},
    {"Sign", 9, With<Unary, kSign>, "input"},
    {"Sqrt", 6, With<Unary, kSqrt>, "X"},
    {"Reciprocal", 6, With<Unary, kReciprocal>, "X"},
    {"Exp", 6, With<Unary, kExp>, "input"},
    {"Log", 6, With<Unary, kLog>, "input"},
    {"Erf", 9, With<Unary, kErf>, "input"},
    {"Sin", 7, With<Unary, kSin>, "input"},
    {"Cos", 7, With<Unary, kCos>, "input"},
    {"Tan", 7, Tan, "input"},
    {"Atan", 7, With<Unary, kAtan>, "input"},
    {"Floor", 6, With<Unary, kFloor>, "X"},
    {"Ceil", 6, With<Unary, kCeil>, "X"},
    {"Round", 11, With<Unary, kRound>, "X"},
    {"Min", 6, With<Variadic, kMin>, "data+"},
    {"Max", 6, With<Variadic, kMax>, "data+"},
    {"Sum", 6, With<Variadic, kAdd>, "data+"},
    {"Mean", 6, Mean, "data+"},
    {"Clip", 6, Clip, "input min? max?", "min:float max:float"},
    {"Relu", 6, Relu, "X"},
    {"Sigmoid", 6, With<Unary, kSigmoid>, "X"},
    {"Equal", 1, With<Binary, kEqual>, "A B", kOldBroadcast},
    {"Less", 1, With<Binary, kLess>, "A B", kOldBroadcast},
    {"LessOrEqual", 12, With<Binary, kLessOrEqual>, "A B"},
    {"Greater", 1, With<Swapped, kLess>, "A B", kOldBroadcast},
    {"GreaterOrEqual", 12, With<Swapped, kLessOrEqual>, "A B"},
    {"IsNaN", 9, IsNan, "X"},
    {"IsInf", 10, IsInf, "X", "detect_negative:int detect_positive:int"},
    {"And", 1, With<Binary, kAnd>, "A B", kOldBroadcast},
    {"Or", 1, With<Binary, kOr>, "A B", kOldBroadcast},
    {"Xor", 1, With<Binary, kXor>, "A B", kOldBroadcast},
    {"Not", 1, With<Unary, kNot>, "X"},
    {"Where", 9, Where, "condition X Y"},
    {"Softmax", 1, With<Softmax, false>, "input", "axis:int"},
    {"LogSoftmax", 1, With<Softmax, true>, "input", "axis:int"},
    {"TopK", 1, TopK, "X k", "k:int axis:int largest:int sorted:int", 2},
};

}  // namespace

absl::Span<const OpSchema> ArithmeticOperators() { return kArithmeticTable; }

}  // namespace tensord::formats::onnx_format
