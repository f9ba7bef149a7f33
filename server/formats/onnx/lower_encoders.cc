// The fused operators that ONNX Runtime's optimiser writes into encoders.

#include <limits>
#include <string_view>

#include "absl/status/status_macros.h"
#include "kernels/reduce/reduce.h"
#include "kernels/softmax/softmax.h"
#include "server/formats/common/activations.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"
#include "server/formats/onnx/attention.h"
#include "server/formats/onnx/lower_norms.h"
#include "server/formats/onnx/operands.h"
#include "server/formats/onnx/quantization.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

// Adds the input `name`, if the node has it.
Expr Plus(const NodeContext& context, const Expr& x, std::string_view name) {
  if (!context.Has(name)) return x;
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
  ABSL_RETURN_IF_ERROR(
      CheckBroadcastsTo(context, name, context[name], type.shape));
  return context.Map(kAdd, {x, context.Cast(context[name], type.dtype)});
}

Expr BiasedActivation(const NodeContext& context, ElementOp op) {
  return context.Map(op, {Plus(context, context.input(), "bias")});
}

Expr QuickGelu(const NodeContext& context) {
  return Swish(context, context.input(), context.Real("alpha", 1.702f));
}

absl::StatusOr<Values> SkipLayerNormalization(const NodeContext& context,
                                              bool rms) {
  const LayerNormSpec spec{-1, context.Real("epsilon", 1e-12f), rms};
  const Expr sum =
      Plus(context, Plus(context, context.input(), "bias"), "skip");
  const Expr y = NormalizeLayer(context, spec, sum, "gamma", "beta");
  if (context.node().outputs.size() == 1) return Collect({y});
  return Outputs(context, {y, RowMeans(context, spec, sum),
                           RowFactors(context, spec, sum), sum});
}

absl::StatusOr<Values> EmbedLayerNormalization(const NodeContext& context) {
  const TensorType ids = context.builder().EvaluateType(context.input());
  if (ids.rank() != 2) {
    return Invalid("input_ids: ", ToString(ids), " is not [batch, tokens]");
  }
  const auto embed = [&](std::string_view table, const Expr& rows) {
    return Gather(context, context[table], rows, 0);
  };
  Expr sum = context.Map(
      kAdd, {embed("word_embedding", context.input()),
             embed("position_embedding", context.Has("position_ids")
                                             ? context["position_ids"]
                                             : Iota(context, ids.shape[1]))});
  if (context.Has("segment_ids")) {
    sum = context.Map(
        kAdd, {sum, embed("segment_embedding", context["segment_ids"])});
  }
  Expr lengths =
      Expand(context, context.Literal(0.0, DType::kInt32), {ids.shape[0]});
  if (context.Has("mask")) {
    const Expr present = context.MapWith(kEqual, context["mask"], int64_t{1});
    lengths = context.Add(ReduceSpec{ReduceKind::kSum, {1}},
                          {context.Cast(present, DType::kInt32)});
  }
  const LayerNormSpec spec{-1, context.Real("epsilon", 1e-12f)};
  return Outputs(context, {NormalizeLayer(context, spec, sum, "gamma", "beta"),
                           lengths, sum});
}

// A mask has a flag for each key, or for each query and key. Or it lists where
// each text ends, and after those perhaps where each begins.
Expr AllowedKeys(const NodeContext& context, const Heads& heads) {
  const Expr mask = context.Cast(context["mask"], DType::kInt64);
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(mask));
  const int64_t batch = heads.shape()[0];
  if (type.rank() == 2 || type.rank() == 3) {
    return Unsqueeze(context, context.Map(kLess, {context.Int64(0), mask}),
                     Sequence(1, 5 - type.rank()));
  }
  if (type.shape != Dims{batch} && type.shape != Dims{2 * batch}) {
    return Invalid("mask: ", ToString(type.shape), " does not suit scores of ",
                   ToString(heads.shape()));
  }
  const auto bound = [&](int64_t first) {
    return Unsqueeze(context, Slice(context, mask, {{0, first, first + batch}}),
                     {1, 2, 3});
  };
  const Expr keys = heads.KeyPositions();
  Expr before_end = context.Map(kLess, {keys, bound(0)});
  if (type.shape[0] == batch) return before_end;
  return context.Map(
      kAnd, {before_end, context.Map(kLessOrEqual, {bound(batch), keys})});
}

Expr Attend(const NodeContext& context, const Expr& query, const Expr& key,
            const Expr& value) {
  for (const std::string_view name : {"past", "past_value", "past_length"}) {
    if (context.Has(name)) return Invalid(name, ": a cache is not supported");
  }
  if (context.Flag("do_rotary")) return Invalid("do_rotary: must be 0");
  ABSL_ASSIGN_OR_RETURN(Heads heads, Heads::Create(context, query, key, value));
  const double penalty = context.Real("mask_filter_value", -10000);
  if (context.Has("mask")) {
    ABSL_RETURN_IF_ERROR(
        heads.AddMask("mask", AllowedKeys(context, heads), penalty));
  }
  if (context.Flag("unidirectional")) {
    const Expr earlier = context.Map(
        kLessOrEqual, {heads.KeyPositions(), heads.QueryPositions()});
    ABSL_RETURN_IF_ERROR(heads.AddMask("unidirectional", earlier,
                                       std::numeric_limits<float>::lowest()));
  }
  if (context.Has("attention_bias")) {
    ABSL_RETURN_IF_ERROR(
        heads.AddBias("attention_bias", context["attention_bias"]));
  }
  return JoinHeads(
      context,
      heads.Mix(context.Add(SoftmaxSpec{}, {heads.Biased(heads.Scores())})));
}

// `projected` has the query, the key and the value side by side.
Expr SelfAttend(const NodeContext& context, const Expr& projected) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(projected));
  if (type.rank() != 3) {
    return Invalid("input: ", ToString(context.type()),
                   " is not [batch, tokens, width]");
  }
  ABSL_ASSIGN_OR_RETURN(Dims widths, context.IntsOf("qkv_hidden_sizes"));
  if (widths.empty()) widths.assign(3, type.shape[2] / 3);
  ABSL_RETURN_IF_ERROR(CheckLength("qkv_hidden_sizes", widths.size(), 3));
  ABSL_ASSIGN_OR_RETURN(
      const Values parts,
      Split(context, Plus(context, projected, "bias"), 2, widths));
  const auto part = [&](int index) {
    return SplitHeads(context, "weights", parts[index],
                      context.Int("num_heads"));
  };
  return Attend(context, part(0), part(1), part(2));
}

Expr ProjectedAttention(const NodeContext& context) {
  return SelfAttend(
      context, formats::MatMul(context, context["input"], context["weights"]));
}

Expr QuantizedAttention(const NodeContext& context) {
  const Expr projected =
      MultiplyQuantized(context, ReadQuantized(context, "input"),
                        ReadQuantized(context, "weight", Granularity::kColumn));
  return context.Cast(SelfAttend(context, projected), context.type(2).dtype);
}

Expr MultiHeadAttention(const NodeContext& context) {
  int64_t start = 0;  // In the bias.
  const auto part = [&](std::string_view name) -> Expr {
    Expr x = context[name];
    ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
    if (type.rank() == 4 && name != "query") return x;
    if (type.rank() == 3 && context.Has("bias")) {
      const AxisSlice own = {0, start, start + type.shape[2]};
      x = context.Map(kAdd, {x, Slice(context, context["bias"], {own})});
      start = own.end;
    }
    return SplitHeads(context, name, x, context.Int("num_heads"));
  };
  const Expr query = part("query"), key = part("key"), value = part("value");
  return Attend(context, query, key, value);
}

constexpr std::string_view kSelfAttentionAttributes =
    "num_heads!int scale:float mask_filter_value:float unidirectional:int "
    "qkv_hidden_sizes:ints do_rotary:int rotary_embedding_dim:int "
    "past_present_share_buffer:int";

constexpr OpSchema kEncoderTable[] = {
    {"com.microsoft.Gelu", 1, With<BiasedActivation, kGelu>, "X"},
    {"com.microsoft.BiasGelu", 1, With<BiasedActivation, kGelu>, "X bias"},
    {"com.microsoft.FastGelu", 1, With<BiasedActivation, kGeluTanh>, "X bias?"},
    {"com.microsoft.QuickGelu", 1, QuickGelu, "X", "alpha:float"},
    {"com.microsoft.SkipLayerNormalization", 1,
     With<SkipLayerNormalization, false>, "input skip gamma beta? bias?",
     "epsilon:float", 4},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1,
     With<SkipLayerNormalization, true>, "input skip gamma bias?",
     "epsilon:float", 4},
    {"com.microsoft.EmbedLayerNormalization", 1, EmbedLayerNormalization,
     "input_ids segment_ids? word_embedding position_embedding "
     "segment_embedding? gamma beta mask? position_ids?",
     "epsilon:float mask_index_type:int", 3},
    {"com.microsoft.Attention", 1, ProjectedAttention,
     "input weights bias? mask? past? attention_bias? past_length?",
     kSelfAttentionAttributes},
    {"com.microsoft.QAttention", 1, QuantizedAttention,
     "input weight bias input_scale weight_scale mask? input_zero_point? "
     "weight_zero_point? past?",
     kSelfAttentionAttributes},
    {"com.microsoft.MultiHeadAttention", 1, MultiHeadAttention,
     "query key value bias? mask? attention_bias? past? past_value? "
     "past_length?",
     "num_heads!int scale:float mask_filter_value:float unidirectional:int"},
};

}  // namespace

absl::Span<const OpSchema> EncoderOperators() { return kEncoderTable; }

}  // namespace tensord::formats::onnx_format
