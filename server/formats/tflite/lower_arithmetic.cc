// The elementwise operators. Quantized tensors take part as real numbers.

#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/activations.h"
#include "server/formats/tflite/op_context.h"
#include "server/formats/tflite/operators.h"
#include "server/formats/tflite/quantization.h"
#include "server/formats/tflite/tensors.h"

namespace tensord::formats::tflite_format {
namespace {

using enum ElementOp;

Expr Unary(const OpContext& context, ElementOp op) {
  return context.Map(op, {context.Dequantized()});
}

// Of any number of inputs, from the left.
Expr Accumulate(const OpContext& context, ElementOp op) {
  Expr result = context.Dequantized();
  for (int i = 1; i < std::ssize(context.inputs()); ++i) {
    result = context.Map(op, {result, context.Dequantized(i)});
  }
  return result;
}

// Of truth values, the minimum is their conjunction.
Expr Extremum(const OpContext& context, ElementOp op, ElementOp logical_op) {
  return Accumulate(context,
                    context.type().dtype == DType::kBool ? logical_op : op);
}

Expr Swapped(const OpContext& context, ElementOp op) {
  return context.Map(op, {context.Dequantized(1), context.Dequantized(0)});
}

template <typename Options>
Expr Activated(const OpContext& context, ElementOp op) {
  return context.Activate(Accumulate(context, op),
                          context.options<Options>().fused());
}

Expr Activate(const OpContext& context, file::Fused fused) {
  return context.Activate(context.Dequantized(), fused);
}

Expr ClampToUnit(const OpContext& context) {
  return context.MapWith(kMin, Activate(context, file::Fused::RELU), 1.0);
}

Expr LeakyRelu(const OpContext& context) {
  return context.MapWith(kPRelu, context.Dequantized(),
                         context.options<file::LeakyRelu>().alpha());
}

Expr UnitElu(const OpContext& context) {
  return Elu(context, context.Dequantized());
}

Expr Gelu(const OpContext& context) {
  return Unary(context,
               context.options<file::Gelu>().approximate() ? kGeluTanh : kGelu);
}

Expr Square(const OpContext& context) {
  const Expr x = Accumulate(context, kSub);
  return context.Map(kMul, {x, x});
}

Expr Rsqrt(const OpContext& context) {
  return context.Map(kReciprocal, {Unary(context, kSqrt)});
}

Expr Select(const OpContext& context) {
  return context.Map(kSelect, {context.input(), context.Dequantized(1),
                               context.Dequantized(2)});
}

// The older form, in which a vector of conditions picks along the first axis.
Expr SelectRows(const OpContext& context) {
  Dims shape = context.type().shape;
  if (shape.size() == 1 && context.type(1).rank() > 1) {
    shape.resize(context.type(1).rank(), 1);
  }
  return context.Map(kSelect,
                     {context.Reshape(context.input(), std::move(shape)),
                      context.Dequantized(1), context.Dequantized(2)});
}

Expr Cast(const OpContext& context) {
  return context.Cast(context.input(), context.output().dtype);
}

// Gives real numbers, which OpContext::ToOutputType() quantizes, unless the
// output is too wide for that.
Expr Requantize(const OpContext& context) {
  const SubgraphTensor& output = context.output();
  ABSL_ASSIGN_OR_RETURN(const std::optional<Quantization> from,
                        WideQuantization(context.declared_input()),
                        _.SetPrepend() << "input 0: ");
  ABSL_ASSIGN_OR_RETURN(const std::optional<Quantization> to,
                        WideQuantization(output),
                        _.SetPrepend() << "output 0: ");
  if (!from && !to) return context.Cast(context.Dequantized(), DType::kFloat32);

  // FLOAT32 would lose the low bits of an INT32.
  const Expr real =
      from ? Dequantize(context, context.input(), *from, DType::kFloat64)
           : context.Cast(context.Dequantized(0, DType::kFloat64),
                          DType::kFloat64);
  if (to) return Quantize(context, real, *to, output.dtype);
  return output.quantization ? real : context.Cast(real, DType::kFloat32);
}

using enum file::Code;

constexpr OpRegistration kArithmeticTable[] = {
    {CAST, {1}, Cast},
    {QUANTIZE, {1}, Requantize},
    {DEQUANTIZE, {1}, Requantize, /*per_channel_input=*/0},
    {ADD, {2}, With<Activated<file::Add>, kAdd>},
    {SUB, {2}, With<Activated<file::Sub>, kSub>},
    {MUL, {2}, With<Activated<file::Mul>, kMul>},
    {DIV, {2}, With<Activated<file::Div>, kDiv>},
    {ADD_N, kOneOrMore, With<Accumulate, kAdd>},
    {FLOOR_DIV, {2}, With<Accumulate, kFloorDiv>},
    {FLOOR_MOD, {2}, With<Accumulate, kFloorMod>},
    {POW, {2}, With<Accumulate, kPow>},
    {MINIMUM, {2}, With<Extremum, kMin, kAnd>},
    {MAXIMUM, {2}, With<Extremum, kMax, kOr>},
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
    {SIN, {1}, With<Unary, kSin>},
    {COS, {1}, With<Unary, kCos>},
    {FLOOR, {1}, With<Unary, kFloor>},
    {CEIL, {1}, With<Unary, kCeil>},
    {ROUND, {1}, With<Unary, kRound>},
    {RELU, {1}, With<Activate, file::Fused::RELU>},
    {RELU6, {1}, With<Activate, file::Fused::RELU6>},
    {RELU_N1_TO_1, {1}, With<Activate, file::Fused::RELU_N1_TO_1>},
    {RELU_0_TO_1, {1}, ClampToUnit},
    {LEAKY_RELU, {1}, LeakyRelu},
    {PRELU, {2}, With<Accumulate, kPRelu>},
    {ELU, {1}, UnitElu},
    {GELU, {1}, Gelu},
    {TANH, {1}, With<Unary, kTanh>},
    {HARD_SWISH, {1}, With<Unary, kHardSwish>},
    {EQUAL, {2}, With<Accumulate, kEqual>},
    {NOT_EQUAL, {2}, With<Accumulate, kNotEqual>},
    {LESS, {2}, With<Accumulate, kLess>},
    {LESS_EQUAL, {2}, With<Accumulate, kLessOrEqual>},
    {GREATER, {2}, With<Swapped, kLess>},
    {GREATER_EQUAL, {2}, With<Swapped, kLessOrEqual>},
    {LOGICAL_AND, {2}, With<Accumulate, kAnd>},
    {LOGICAL_OR, {2}, With<Accumulate, kOr>},
    {LOGICAL_NOT, {1}, With<Unary, kNot>},
    {SELECT, {3}, SelectRows},
    {SELECT_V2, {3}, Select},
};

}  // namespace

absl::Span<const OpRegistration> ArithmeticOperators() {
  return kArithmeticTable;
}

}  // namespace tensord::formats::tflite_format
