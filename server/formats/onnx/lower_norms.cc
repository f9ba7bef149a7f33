#include "server/formats/onnx/lower_norms.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/norm/group_norm.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"
#include "server/formats/onnx/lower_products.h"
#include "server/formats/onnx/operands.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

double Epsilon(const NodeContext& context) {
  return context.Real("epsilon", 1e-5f);
}

Expr MeanOver(const Emitter& emit, const Expr& x, const Dims& axes) {
  return emit.Add(ReduceSpec{ReduceKind::kMean, axes, /*keep_dims=*/true}, {x});
}

Expr MeanSquareOver(const Emitter& emit, const Expr& x, const Dims& axes) {
  return MeanOver(emit, emit.Map(kMul, {x, x}), axes);
}

// The first input, widened, and as FLOAT64 if "stash_type" asks for that. A
// narrower type there only makes the sums more exact than was asked.
Expr Stashed(const NodeContext& context) {
  const Expr x = Widened(context, "X", context.input());
  const bool wider =
      context.DTypeOf("stash_type", DType::kFloat32) == DType::kFloat64;
  return wider ? context.Cast(x, DType::kFloat64) : x;
}

// The scale and the shift depend on weights alone unless it is training, so a
// convolution can take them over.
absl::StatusOr<Values> BatchNormalization(const NodeContext& context) {
  const bool training = context.Flag("training_mode");
  if (!training && context.node().outputs.size() > 1) {
    return Invalid("training_mode: is 0, which gives only one output");
  }
  const TensorType input = context.type();
  Expr x = Widened(context, "X", context.input());
  if (input.rank() == 1) x = Unsqueeze(context, x, {1});
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
  const auto parameter = [&](std::string_view name) -> Expr {
    Expr given = context.Cast(context[name], type.dtype);
    if (context.Flag("spatial", true))
      return PerChannel(context, name, given, x);
    ABSL_RETURN_IF_ERROR(CheckBroadcastsTo(context, name, given, type.shape));
    return given;
  };
  Expr mean = parameter("mean"), variance = parameter("var");
  Expr running_mean, running_variance;
  if (training) {
    const auto blend = [&](int index, const Expr& before, const Expr& now) {
      const double momentum = context.Real("momentum", 0.9f);
      const Expr sum =
          context.Map(kAdd, {context.MapWith(kMul, before, momentum),
                             context.MapWith(kMul, now, 1 - momentum)});
      const TensorType like = context.type(index);
      return context.Reshape(context.Cast(sum, like.dtype), like.shape);
    };
    Dims axes = Sequence(2, type.rank());
    axes.push_back(0);
    const Expr batch_mean = MeanOver(context, x, axes);
    const Expr batch_variance =
        MeanSquareOver(context, context.Map(kSub, {x, batch_mean}), axes);
    running_mean = blend(3, std::exchange(mean, batch_mean), batch_mean);
    running_variance =
        blend(4, std::exchange(variance, batch_variance), batch_variance);
  }
  const Expr deviation =
      context.Map(kSqrt, {context.MapWith(kAdd, variance, Epsilon(context))});
  const Expr scale = context.Map(kDiv, {parameter("scale"), deviation});
  const Expr shift =
      context.Map(kSub, {parameter("B"), context.Map(kMul, {mean, scale})});
  const Expr y = context.Map(kAdd, {context.Map(kMul, {x, scale}), shift});
  return Outputs(context,
                 {context.Reshape(context.Cast(y, input.dtype), input.shape),
                  running_mean, running_variance});
}

absl::StatusOr<Values> LayerNormalization(const NodeContext& context,
                                          bool rms) {
  const LayerNormSpec spec{context.Int("axis", -1), Epsilon(context), rms};
  const Expr x = Stashed(context);
  const Expr y = NormalizeLayer(context, spec, x, "scale", "B");
  if (context.node().outputs.size() == 1) return Collect({y});
  const DType stash = context.DTypeOf("stash_type", DType::kFloat32);
  const Expr factors = context.Cast(RowFactors(context, spec, x), stash);
  if (rms) return Collect({y, factors});
  return Outputs(context,
                 {y, context.Cast(RowMeans(context, spec, x), stash), factors});
}

Expr NormalizeGroups(const NodeContext& context, int64_t groups) {
  const Expr x = ToChannelsLast(context, Stashed(context));
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
  const Expr y = context.Add(GroupNormSpec{groups, Epsilon(context)},
                             {x, context.Cast(context.input(1), type.dtype),
                              context.Cast(context.input(2), type.dtype)});
  return ToChannelsFirst(context, context.Cast(y, context.type().dtype));
}

Expr InstanceNormalization(const NodeContext& context) {
  const Dims shape = context.type().shape;
  return NormalizeGroups(context,
                         shape.size() < 2 ? 1 : std::max<int64_t>(shape[1], 1));
}

// The scale and the bias are per group in opset 18, and then per channel.
Expr GroupNormalization(const NodeContext& context) {
  return NormalizeGroups(context, context.Int("num_groups"));
}

Expr LpNormalization(const NodeContext& context) {
  const int64_t p = context.Int("p", 2);
  if (p != 1 && p != 2) return Invalid("p: ", p, " is neither 1 nor 2");
  ABSL_ASSIGN_OR_RETURN(const int axis, context.Axis(-1));
  const Expr x = Widened(context, "input", context.input());
  const Expr norm = context.Add(
      ReduceSpec{p == 1 ? ReduceKind::kL1 : ReduceKind::kL2, {axis}, true},
      {x});
  // Zeros stay zeros: they are divided by 1.
  const Expr divisor =
      context.Map(kSelect, {context.MapWith(kEqual, norm, 0.0),
                            context.MapWith(kAdd, norm, 1.0), norm});
  return context.Cast(context.Map(kDiv, {x, divisor}), context.type().dtype);
}

Expr MeanVarianceNormalization(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(Dims axes, context.IntsOf("axes"));
  if (!context.Has("axes")) axes = {0, 2, 3};
  const Expr x = Widened(context, "X", context.input());
  const Expr centered = context.Map(kSub, {x, MeanOver(context, x, axes)});
  const Expr divisor = context.MapWith(
      kAdd, context.Map(kSqrt, {MeanSquareOver(context, centered, axes)}),
      context.Real("epsilon", 1e-9f));
  return context.Cast(context.Map(kDiv, {centered, divisor}),
                      context.type().dtype);
}

// The mean of the squares of nearby channels is a pool along the channels.
Expr Lrn(const NodeContext& context) {
  const int64_t size = context.Int("size");
  if (size < 1) return Invalid("size: ", size, " is below 1");
  const Expr x =
      ToChannelsLast(context, Widened(context, "X", context.input()));
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
  if (type.elements() == 0) return context.input();
  const int64_t channels = type.shape.back();
  const Expr squares = context.Reshape(
      context.Map(kMul, {x, x}), {1, type.elements() / channels, channels});
  const Expr means = context.Add(PoolSpec{.kind = PoolKind::kAverage,
                                          .window = {size},
                                          .strides = {1},
                                          .pads_begin = {(size - 1) / 2},
                                          .pads_end = {size / 2},
                                          .count_padding = true},
                                 {squares});
  const Expr base =
      context.MapWith(kAdd,
                      context.MapWith(kMul, context.Reshape(means, type.shape),
                                      context.Real("alpha", 1e-4f)),
                      context.Real("bias", 1));
  const Expr y = context.Map(
      kDiv, {x, context.MapWith(kPow, base, context.Real("beta", 0.75))});
  return ToChannelsFirst(context, context.Cast(y, context.type().dtype));
}

constexpr std::string_view kBatchNormInputs = "X scale B mean var";
constexpr std::string_view kLayerNormAttributes =
    "axis:int epsilon:float stash_type:dtype";

// Before opset 14, only a batch norm's further outputs mean training. ONNX
// Runtime writes its two layer norms into ONNX's own domain, at any opset.
constexpr OpSchema kNormTable[] = {
    {"BatchNormalization", 6, BatchNormalization, kBatchNormInputs,
     "epsilon:float momentum:float is_test:int spatial:int"},
    {"BatchNormalization", 14, BatchNormalization, kBatchNormInputs,
     "epsilon:float momentum:float training_mode:int", 3},
    {"LayerNormalization", 1, With<LayerNormalization, false>, "X scale B?",
     kLayerNormAttributes, 3},
    {"SimplifiedLayerNormalization", 1, With<LayerNormalization, true>,
     "X scale", kLayerNormAttributes, 2},
    {"RMSNormalization", 23, With<LayerNormalization, true>, "X scale",
     kLayerNormAttributes},
    {"InstanceNormalization", 6, InstanceNormalization, "input scale B",
     "epsilon:float"},
    {"GroupNormalization", 18, GroupNormalization, "X scale bias",
     "num_groups!int epsilon:float stash_type:dtype"},
    {"LpNormalization", 1, LpNormalization, "input", "axis:int p:int"},
    {"MeanVarianceNormalization", 9, MeanVarianceNormalization, "X",
     "axes:ints epsilon:float"},
    {"LRN", 1, Lrn, "X", "size!int alpha:float beta:float bias:float"},
};

absl::StatusOr<Dims> RowAxes(const Emitter& emit, const LayerNormSpec& spec,
                             const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  ABSL_ASSIGN_OR_RETURN(const int axis,
                        ResolveAxis("axis", spec.axis, type.rank()));
  return Sequence(axis, type.rank());
}

}  // namespace

Expr NormalizeLayer(const NodeContext& context, const LayerNormSpec& spec,
                    const Expr& x, std::string_view scale,
                    std::string_view bias) {
  ABSL_ASSIGN_OR_RETURN(const Value wide, Widened(context, "X", x));
  ABSL_RETURN_IF_ERROR(RowAxes(context, spec, wide).status());
  ABSL_ASSIGN_OR_RETURN(const TensorType result,
                        context.TypeOf(context[scale]));
  const TensorType type = context.builder().type(wide);
  Values inputs = {wide};
  bool span_rows = true;
  for (const std::string_view name : {scale, bias}) {
    if (!context.Has(name)) continue;
    ABSL_ASSIGN_OR_RETURN(const Value given,
                          context.Cast(context[name], type.dtype));
    ABSL_RETURN_IF_ERROR(CheckBroadcastsTo(context, name, given, type.shape));
    span_rows &= SpansOneRow(spec, type, context.builder().type(given).shape);
    inputs.push_back(given);
  }
  if (span_rows) {
    return context.Cast(context.builder().Add(spec, inputs), result.dtype);
  }
  Expr y = context.Map(kMul, {context.Add(spec, {wide}), inputs[1]});
  if (inputs.size() > 2) y = context.Map(kAdd, {y, inputs[2]});
  return context.Cast(y, result.dtype);
}

Expr RowMeans(const Emitter& emit, const LayerNormSpec& spec, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const Dims axes, RowAxes(emit, spec, x));
  Expr means = MeanOver(emit, Widened(emit, "X", x), axes);
  if (!spec.rms) return means;
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(means));
  return Expand(emit, emit.Literal(0.0, type.dtype), type.shape);
}

Expr RowFactors(const Emitter& emit, const LayerNormSpec& spec, const Expr& x) {
  ABSL_ASSIGN_OR_RETURN(const Dims axes, RowAxes(emit, spec, x));
  const Expr centered =
      emit.Map(kSub, {Widened(emit, "X", x), RowMeans(emit, spec, x)});
  const Expr sum =
      emit.MapWith(kAdd, MeanSquareOver(emit, centered, axes), spec.epsilon);
  return emit.Map(kReciprocal, {emit.Map(kSqrt, {sum})});
}

absl::Span<const OpSchema> NormOperators() { return kNormTable; }

}  // namespace tensord::formats::onnx_format
