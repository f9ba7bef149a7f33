// Arithmetic on elements, quantization, Softmax and TopK.

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/view.h"
#include "kernels/softmax/softmax.h"
#include "kernels/top_k/top_k.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/call.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

Expr Unary(const Call& call, ElementOp op) {
  return call.Map(op, {call.input()});
}

// Until opset 7, "axis" said where the axes of B start among those of A.
Expr SecondOperand(const Call& call) {
  if (!call.Flag("broadcast") || !call.Has("axis")) return call.input(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(0));
  return Unsqueeze(call, call.input(1),
                   Sequence(call.type(1).rank(), call.type().rank() - axis));
}

Expr Binary(const Call& call, ElementOp op) {
  return call.Map(op, {call.input(), SecondOperand(call)});
}

Expr Swapped(const Call& call, ElementOp op) {
  return call.Map(op, {SecondOperand(call), call.input()});
}

Expr Variadic(const Call& call, ElementOp op) {
  Expr result = call.input();
  for (size_t i = 1; i < call.node().inputs.size(); ++i) {
    result = call.Map(op, {result, call.input(i)});
  }
  return result;
}

Expr Mod(const Call& call) {
  return Binary(call, call.Flag("fmod") ? kRem : kFloorMod);
}

Expr Where(const Call& call) {
  return call.Map(kSelect, {call.input(0), call.input(1), call.input(2)});
}

Expr Relu(const Call& call) { return call.MapWith(kMax, call.input(), 0.0); }

Expr Clip(const Call& call) {
  Expr result = call.input();
  for (const auto& [bound, op] : {std::pair("min", kMax), {"max", kMin}}) {
    if (!call.Has(bound)) continue;
    const Expr value = call.Reshape(call[bound], {});
    result = call.Map(op, {result, call.Cast(value, call.type().dtype)});
  }
  return result;
}

Expr Cast(const Call& call) {
  return call.Cast(call.input(), call.DTypeOf("to", call.type().dtype));
}

Expr CastLike(const Call& call) {
  return call.Cast(call.input(), call.type(1).dtype);
}

// Repeats each element `block` times along `axis`, as far as `shape` reaches.
Expr RepeatBlocks(const Call& call, const Expr& x, int axis, int64_t block) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, call.TypeOf(x));
  const int64_t length = call.type().shape[axis];
  Dims shape = call.type().shape;
  shape[axis] = CeilDiv(length, block);
  if (type.shape != shape) {
    return Invalid("block_size: ", block, " needs parameters of shape ",
                   ToString(shape), ", not ", ToString(type.shape));
  }
  block = std::min(block, length);
  ViewSpec view{shape, DenseStrides(shape)};
  view.shape.insert(view.shape.begin() + axis + 1, block);
  view.strides.insert(view.strides.begin() + axis + 1, 0);
  shape[axis] *= block;
  return Slice(call, call.Reshape(call.Add(std::move(view), {x}), shape),
               {{axis, 0, length}});
}

// The scale or the zero point as `dtype`, ready to broadcast against the input.
Expr Aligned(const Call& call, std::string_view name, DType dtype) {
  const Expr parameter = call.Cast(call[name], dtype);
  ABSL_ASSIGN_OR_RETURN(const TensorType type, call.TypeOf(parameter));
  if (type.elements() == 1) return call.Reshape(parameter, {});
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(1));
  if (const int64_t block = call.Int("block_size"); block > 0) {
    return RepeatBlocks(call, parameter, axis, block);
  }
  Dims shape(call.type().rank() - axis, 1);
  shape[0] = call.type().shape[axis];
  ABSL_RETURN_IF_ERROR(CheckLength(name, type.elements(), shape[0]));
  return call.Reshape(parameter, std::move(shape));
}

Expr Shift(const Call& call, ElementOp op, const Expr& x) {
  Expr real = call.Cast(x, DType::kFloat32);
  if (!call.Has("zero_point")) return real;
  return call.Map(op, {real, Aligned(call, "zero_point", DType::kFloat32)});
}

Expr QuantizeLinear(const Call& call) {
  const DType scale = call.type(1).dtype;
  const DType precision =
      call.DTypeOf("precision", IsFloat(scale) ? scale : DType::kFloat32);
  const DType stored = call.Has("zero_point")
                           ? call.type(2).dtype
                           : call.DTypeOf("output_dtype", DType::kUint8);
  const Expr steps = call.Map(kDiv, {call.Cast(call.input(), precision),
                                     Aligned(call, "scale", precision)});
  return call.Cast(Shift(call, kAdd, call.Map(kRound, {steps})), stored);
}

Expr DequantizeLinear(const Call& call) {
  const Expr real = call.Map(kMul, {Shift(call, kSub, call.input()),
                                    Aligned(call, "scale", DType::kFloat32)});
  return call.Cast(real, call.DTypeOf("output_dtype", call.type(1).dtype));
}

Expr Softmax(const Call& call, bool log) {
  if (call.opset() >= 13) {
    return call.Add(SoftmaxSpec{call.Int("axis", -1), log}, {call.input()});
  }
  // Earlier, it spanned all the axes from "axis" on.
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(1));
  const Dims shape = call.type().shape;
  Dims rows(shape.begin(), shape.begin() + axis);
  rows.push_back(Product(DimsView(shape).subspan(axis)));
  return call.Reshape(
      call.Add(SoftmaxSpec{-1, log}, {call.Reshape(call.input(), rows)}),
      shape);
}

absl::StatusOr<Values> TopK(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int64_t k, call.OneInt("k", call["k"]));
  ABSL_ASSIGN_OR_RETURN(
      Values results,
      call.builder().AddMultiple(
          TopKSpec{k, call.Int("axis", -1), call.Flag("largest", true)},
          {call.input()}));
  results.resize(call.node().outputs.size());
  return results;
}

constexpr std::string_view kOldBroadcast = "broadcast:int axis:int";

// The attributes "saturate" and "round_mode" concern only 8-bit floats.
constexpr Operator kArithmeticTable[] = {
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
    {"Floor", 6, With<Unary, kFloor>, "X"},
    {"Ceil", 6, With<Unary, kCeil>, "X"},
    {"Round", 11, With<Unary, kRound>, "X"},
    {"Min", 6, With<Variadic, kMin>, "data+"},
    {"Max", 6, With<Variadic, kMax>, "data+"},
    {"Clip", 6, Clip, "input min? max?", "min:float max:float"},
    {"Relu", 6, Relu, "X"},
    {"Sigmoid", 6, With<Unary, kSigmoid>, "X"},
    {"Equal", 1, With<Binary, kEqual>, "A B", kOldBroadcast},
    {"Less", 1, With<Binary, kLess>, "A B", kOldBroadcast},
    {"LessOrEqual", 12, With<Binary, kLessOrEqual>, "A B"},
    {"Greater", 1, With<Swapped, kLess>, "A B", kOldBroadcast},
    {"GreaterOrEqual", 12, With<Swapped, kLessOrEqual>, "A B"},
    {"And", 1, With<Binary, kAnd>, "A B", kOldBroadcast},
    {"Or", 1, With<Binary, kOr>, "A B", kOldBroadcast},
    {"Xor", 1, With<Binary, kXor>, "A B", kOldBroadcast},
    {"Not", 1, With<Unary, kNot>, "X"},
    {"Where", 9, Where, "condition X Y"},
    {"QuantizeLinear", 10, QuantizeLinear, "x scale zero_point?",
     "axis:int block_size:int output_dtype:dtype precision:dtype saturate:int"},
    {"DequantizeLinear", 10, DequantizeLinear, "x scale zero_point?",
     "axis:int block_size:int output_dtype:dtype"},
    {"Softmax", 1, With<Softmax, false>, "input", "axis:int"},
    {"LogSoftmax", 1, With<Softmax, true>, "input", "axis:int"},
    {"TopK", 1, TopK, "X k", "k:int axis:int largest:int sorted:int", 2},
};

}  // namespace

absl::Span<const Operator> ArithmeticOperators() { return kArithmeticTable; }

}  // namespace tensord::formats::onnx_format
