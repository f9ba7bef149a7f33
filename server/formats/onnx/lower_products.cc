#include "server/formats/onnx/lower_products.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/einsum.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"

namespace tensord::formats::onnx_format {
namespace {

Expr Conv(const NodeContext& context) {
  Expr y = Convolve(context, context["X"], context["W"]);
  if (!context.Has("B")) return y;
  return context.Map(ElementOp::kAdd,
                     {y, PerChannel(context, "B", context["B"], y)});
}

Expr MatMul(const NodeContext& context) {
  return formats::MatMul(context, context["A"], context["B"]);
}

Expr Gemm(const NodeContext& context) {
  for (int i = 0; i < 2; ++i) {
    if (context.type(i).rank() == 2) continue;
    return Invalid(i == 0 ? "A" : "B", ": ", ToString(context.type(i)),
                   " is not a matrix");
  }
  const auto factor = [&](std::string_view name, std::string_view flag) {
    return context.Flag(flag) ? TransposeMatrices(context, context[name])
                              : context[name];
  };
  const auto scaled = [&](const Expr& x, std::string_view name) {
    const double scale = context.Real(name, 1);
    return scale == 1 ? x : context.MapWith(ElementOp::kMul, x, scale);
  };
  Expr y = scaled(
      formats::MatMul(context, factor("A", "transA"), factor("B", "transB")),
      "alpha");
  if (!context.Has("C") || context.Real("beta", 1) == 0) return y;
  ABSL_ASSIGN_OR_RETURN(const TensorType product, context.TypeOf(y));
  Expr sum = context.Map(ElementOp::kAdd, {y, scaled(context["C"], "beta")});
  ABSL_ASSIGN_OR_RETURN(const TensorType result, context.TypeOf(sum));
  if (result.shape == product.shape) return sum;
  return Invalid("C: ", ToString(context.type(2)),
                 " does not broadcast to the product's ", ToString(product));
}

Expr EinsumOf(const NodeContext& context) {
  return Einsum(context, context.Text("equation"), context.inputs());
}

Expr FusedGemm(const NodeContext& context) {
  Expr y = Gemm(context);
  if (!context.Has("activation")) return y;
  using enum ElementOp;
  const ElementOp op = context.Choice("activation", {kMax, kTanh, kSigmoid});
  return op == kMax ? context.MapWith(op, y, 0.0) : context.Map(op, {y});
}

Expr FusedMatMul(const NodeContext& context) {
  const auto factor = [&](int index, std::string_view name) {
    Expr x = context.input(index);
    Dims perm = Sequence(0, context.type(index).rank());
    if (perm.size() < 2) return x;
    if (context.Flag(absl::StrCat("transBatch", name))) {
      std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
    }
    if (context.Flag(absl::StrCat("trans", name))) {
      std::reverse(perm.end() - 2, perm.end());
    }
    return context.Add(TransposeSpec{std::move(perm)}, {x});
  };
  return context.MapWith(
      ElementOp::kMul, formats::MatMul(context, factor(0, "A"), factor(1, "B")),
      context.Real("alpha", 1));
}

constexpr OpSchema kProductTable[] = {
    {"Conv", 1, Conv, "X W B?", kConvAttributes},
    {"MatMul", 1, MatMul, "A B"},
    {"Gemm", 6, Gemm, "A B C?",
     "alpha:float beta:float transA:int transB:int broadcast:int"},
    {"Einsum", 12, EinsumOf, "inputs+", "equation!string"},
    {"com.microsoft.FusedGemm", 1, FusedGemm, "A B C?",
     "alpha:float beta:float transA:int transB:int "
     "activation:Relu|Tanh|Sigmoid"},
    {"com.microsoft.FusedMatMul", 1, FusedMatMul, "A B",
     "alpha:float transA:int transB:int transBatchA:int transBatchB:int"},
};

}  // namespace

Expr Convolve(const NodeContext& context, const Expr& x, const Expr& filter) {
  ABSL_ASSIGN_OR_RETURN(const TensorType weights, context.TypeOf(filter));
  if (weights.rank() < 3) {
    return Invalid("W: ", ToString(weights), " needs at least three axes");
  }
  const Dims window(weights.shape.begin() + 2, weights.shape.end());
  ABSL_ASSIGN_OR_RETURN(const Dims stated, context.IntsOf("kernel_shape"));
  if (!stated.empty() && stated != window) {
    return Invalid("kernel_shape: ", ToString(stated),
                   " is not the filter's window, ", ToString(window));
  }
  ConvSpec spec{.groups = context.Int("group", 1)};
  ABSL_ASSIGN_OR_RETURN(spec.strides, context.IntsOf("strides"));
  ABSL_ASSIGN_OR_RETURN(spec.dilations, context.IntsOf("dilations"));
  if (context.Has("pads") && context.Int("auto_pad") == 0) {
    ABSL_ASSIGN_OR_RETURN(const Dims pads, context.IntsOf("pads"));
    ABSL_RETURN_IF_ERROR(CheckLength("pads", pads.size(), 2 * window.size()));
    spec.pads_begin.assign(pads.begin(), pads.begin() + window.size());
    spec.pads_end.assign(pads.begin() + window.size(), pads.end());
  }
  Dims perm = Sequence(2, weights.rank());
  perm.insert(perm.end(), {1, 0});
  using enum ConvPadding;
  return ToChannelsFirst(
      context,
      formats::Conv(context, ToChannelsLast(context, x),
                    context.Add(TransposeSpec{std::move(perm)}, {filter}),
                    std::move(spec),
                    context.Choice("auto_pad", {kExplicit, kExplicit,
                                                kSameUpper, kSameLower})));
}

Expr PerChannel(const Emitter& emit, std::string_view field, const Expr& vector,
                const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const TensorType given, emit.TypeOf(vector));
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  if (type.rank() < 2) {
    return Invalid(field, ": ", ToString(type), " has no axis of channels");
  }
  ABSL_RETURN_IF_ERROR(CheckLength(field, given.elements(), type.shape[1]));
  Dims shape(type.rank() - 1, 1);
  shape[0] = type.shape[1];
  return emit.Reshape(vector, std::move(shape));
}

absl::Span<const OpSchema> ProductOperators() { return kProductTable; }

}  // namespace tensord::formats::onnx_format
