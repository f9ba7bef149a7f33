// The elementwise operators. Quantized tensors take part as real numbers.

#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/tflite/call.h"
#include "server/formats/tflite/operators.h"

namespace tensord::formats::tflite_format {
namespace {

using enum ElementOp;

Expr Unary(const Call& call, ElementOp op) {
  return call.Map(op, {call.Real()});
}

// Of any number of inputs, from the left.
Expr Fold(const Call& call, ElementOp op) {
  Expr result = call.Real();
  for (int i = 1; i < std::ssize(call.inputs()); ++i) {
    result = call.Map(op, {result, call.Real(i)});
  }
  return result;
}

Expr Swapped(const Call& call, ElementOp op) {
  return call.Map(op, {call.Real(1), call.Real(0)});
}

template <typename Options>
Expr Activated(const Call& call, ElementOp op) {
  return call.Activate(Fold(call, op), call.options<Options>().fused());
}

Expr Activate(const Call& call, file::Fused fused) {
  return call.Activate(call.Real(), fused);
}

Expr ClampToUnit(const Call& call) {
  return call.MapWith(kMin, Activate(call, file::Fused::RELU), 1.0);
}

Expr Square(const Call& call) {
  const Expr x = Fold(call, kSub);
  return call.Map(kMul, {x, x});
}

Expr Rsqrt(const Call& call) {
  return call.Map(kReciprocal, {Unary(call, kSqrt)});
}

Expr Select(const Call& call) {
  return call.Map(kSelect, {call.input(), call.Real(1), call.Real(2)});
}

// The older form, in which a vector of conditions picks along the first axis.
Expr SelectRows(const Call& call) {
  Dims shape = call.type().shape;
  if (shape.size() == 1 && call.type(1).rank() > 1) {
    shape.resize(call.type(1).rank(), 1);
  }
  return call.Map(kSelect, {call.Reshape(call.input(), std::move(shape)),
                            call.Real(1), call.Real(2)});
}

Expr Cast(const Call& call) {
  return call.Cast(call.input(), call.output().dtype);
}

// Call::Conform() does the rest.
Expr ToReal(const Call& call) {
  return call.Cast(call.Real(), DType::kFloat32);
}

using enum file::Code;

constexpr Operator kArithmeticTable[] = {
    {CAST, {1}, Cast},
    {QUANTIZE, {1}, ToReal},
    {DEQUANTIZE, {1}, ToReal},
    {ADD, {2}, With<Activated<file::Add>, kAdd>},
    {SUB, {2}, With<Activated<file::Sub>, kSub>},
    {MUL, {2}, With<Activated<file::Mul>, kMul>},
    {DIV, {2}, With<Activated<file::Div>, kDiv>},
    {ADD_N, kOneOrMore, With<Fold, kAdd>},
    {FLOOR_DIV, {2}, With<Fold, kFloorDiv>},
    {FLOOR_MOD, {2}, With<Fold, kFloorMod>},
    {POW, {2}, With<Fold, kPow>},
    {MINIMUM, {2}, With<Fold, kMin>},
    {MAXIMUM, {2}, With<Fold, kMax>},
    {SQUARE, {1}, Square},
    {SQUARED_DIFFERENCE, {2}, Square},
    {NEG, {1}, With<Unary, kNeg>},
    {ABS, {1}, With<Unary, kAbs>},
    {SIGN, {1}, With<Unary, kSign>},
    {SQRT, {1}, With<Unary, kSqrt>},
    {RSQRT, {1}, Rsqrt},
    {EXP, {1}, With<Unary, kExp>},
    {LOG, {1}, With<Unary, kLog>},
    {LOGISTIC, {1}, With<Unary, kSigmoid>},
    {FLOOR, {1}, With<Unary, kFloor>},
    {CEIL, {1}, With<Unary, kCeil>},
    {ROUND, {1}, With<Unary, kRound>},
    {RELU, {1}, With<Activate, file::Fused::RELU>},
    {RELU6, {1}, With<Activate, file::Fused::RELU6>},
    {RELU_N1_TO_1, {1}, With<Activate, file::Fused::RELU_N1_TO_1>},
    {RELU_0_TO_1, {1}, ClampToUnit},
    {EQUAL, {2}, With<Fold, kEqual>},
    {NOT_EQUAL, {2}, With<Fold, kNotEqual>},
    {LESS, {2}, With<Fold, kLess>},
    {LESS_EQUAL, {2}, With<Fold, kLessOrEqual>},
    {GREATER, {2}, With<Swapped, kLess>},
    {GREATER_EQUAL, {2}, With<Swapped, kLessOrEqual>},
    {LOGICAL_AND, {2}, With<Fold, kAnd>},
    {LOGICAL_OR, {2}, With<Fold, kOr>},
    {LOGICAL_NOT, {1}, With<Unary, kNot>},
    {SELECT, {3}, SelectRows},
    {SELECT_V2, {3}, Select},
};

}  // namespace

absl::Span<const Operator> ArithmeticOperators() { return kArithmeticTable; }

}  // namespace tensord::formats::tflite_format
