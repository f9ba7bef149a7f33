// The activations, and Dropout.

#include "absl/status/status_macros.h"
#include "server/formats/common/activations.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

Expr OneInstruction(const NodeContext& context, ElementOp op) {
  return context.Map(op, {context.input()});
}

Expr GeluActivation(const NodeContext& context) {
  return OneInstruction(context,
                        context.Choice("approximate", {kGelu, kGeluTanh}));
}

Expr SwishActivation(const NodeContext& context) {
  return Swish(context, context.input(), context.Real("alpha", 1));
}

Expr Mish(const NodeContext& context) {
  const Expr gate = context.Map(kTanh, {OneInstruction(context, kSoftplus)});
  return context.Map(kMul, {context.input(), gate});
}

Expr Softsign(const NodeContext& context) {
  const Expr divisor =
      context.MapWith(kAdd, OneInstruction(context, kAbs), 1.0);
  return context.Map(kDiv, {context.input(), divisor});
}

Expr HardSigmoid(const NodeContext& context) {
  const Expr line = context.MapWith(
      kAdd, context.MapWith(kMul, context.input(), context.Real("alpha", 0.2)),
      context.Real("beta", 0.5));
  return context.MapWith(kMin, context.MapWith(kMax, line, 0.0), 1.0);
}

Expr LeakyRelu(const NodeContext& context) {
  return context.MapWith(kPRelu, context.input(), context.Real("alpha", 0.01));
}

Expr PRelu(const NodeContext& context) {
  const TensorType x = context.type();
  Expr slope = context["slope"];
  // Until opset 7, a vector had a slope for each channel.
  if (context.opset() < 7 && context.type(1).rank() == 1) {
    slope = Unsqueeze(context, slope, Sequence(1, x.rank() - 1));
  }
  return context.Map(kPRelu, {context.input(), slope});
}

Expr ThresholdedRelu(const NodeContext& context) {
  const DType dtype = context.type().dtype;
  const Expr threshold = context.Literal(context.Real("alpha", 1), dtype);
  return context.Map(kSelect, {context.Map(kLess, {threshold, context.input()}),
                               context.input(), context.Literal(0.0, dtype)});
}

Expr EluActivation(const NodeContext& context) {
  return Elu(context, context.input(), context.Real("alpha", 1));
}

Expr Celu(const NodeContext& context) {
  const double alpha = context.Real("alpha", 1);
  if (alpha == 0) return Invalid("alpha: must not be 0");
  return Elu(context, context.input(), alpha, /*width=*/alpha);
}

Expr Selu(const NodeContext& context) {
  return context.MapWith(
      kMul, Elu(context, context.input(), context.Real("alpha", 1.67326319)),
      context.Real("gamma", 1.05070102));
}

absl::StatusOr<bool> DropsAny(const NodeContext& context) {
  bool training = context.opset() < 7 && !context.Flag("is_test");
  if (context.Has("training_mode")) {
    ABSL_ASSIGN_OR_RETURN(
        const Scalar mode,
        context.OneScalar("training_mode", context["training_mode"]));
    training = ToDouble(mode) != 0;
  }
  if (!training || !context.Has("ratio")) return training;
  ABSL_ASSIGN_OR_RETURN(const Scalar ratio,
                        context.OneScalar("ratio", context["ratio"]));
  return ToDouble(ratio) != 0;
}

absl::StatusOr<Values> Dropout(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(const bool drops, DropsAny(context));
  if (drops) {
    return Invalid(
        "training_mode: is on, which drops elements at random; export the "
        "model for inference");
  }
  if (context.node().outputs.size() == 1) return Values{context.input()};
  const TensorType x = context.type();
  const Expr kept =
      context.Literal(1.0, context.opset() < 10 ? x.dtype : DType::kBool);
  return Collect({context.input(), Expand(context, kept, x.shape)});
}

constexpr OpSchema kActivationTable[] = {
    {"Tanh", 6, With<OneInstruction, kTanh>, "input"},
    {"Softplus", 1, With<OneInstruction, kSoftplus>, "X"},
    {"HardSwish", 14, With<OneInstruction, kHardSwish>, "X"},
    {"Gelu", 20, GeluActivation, "X", "approximate:none|tanh"},
    {"Swish", 24, SwishActivation, "X", "alpha:float"},
    {"Mish", 18, Mish, "X"},
    {"Softsign", 1, Softsign, "input"},
    {"HardSigmoid", 6, HardSigmoid, "X", "alpha:float beta:float"},
    {"LeakyRelu", 6, LeakyRelu, "X", "alpha:float"},
    {"PRelu", 6, PRelu, "X slope"},
    {"ThresholdedRelu", 10, ThresholdedRelu, "X", "alpha:float"},
    {"Elu", 6, EluActivation, "X", "alpha:float"},
    {"Celu", 12, Celu, "X", "alpha:float"},
    {"Selu", 6, Selu, "X", "alpha:float gamma:float"},
    {"Dropout", 6, Dropout, "data ratio? training_mode?",
     "ratio:float is_test:int seed:int", 2},
};

}  // namespace

absl::Span<const OpSchema> ActivationOperators() { return kActivationTable; }

}  // namespace tensord::formats::onnx_format
