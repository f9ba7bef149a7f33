// Attention and rotary embeddings.

#include <limits>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/copy/concat.h"
#include "kernels/pad/pad.h"
#include "kernels/softmax/softmax.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/attention.h"
#include "server/formats/onnx/operands.h"

namespace tensord::formats::onnx_format {
namespace {

using enum ElementOp;

constexpr double kNever = -std::numeric_limits<double>::infinity();

// Keys that the mask is too short for are masked.
absl::Status AddGivenMask(const NodeContext& context, Heads& heads) {
  Expr mask = context["attn_mask"];
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(mask));
  const bool boolean = type.dtype == DType::kBool;
  if (!boolean && !IsFloat(type.dtype)) {
    mask = context.Cast(mask, DType::kFloat32);
  }
  const int64_t keys = heads.shape().back();
  if (type.rank() > 0 && type.shape.back() != 1 && type.shape.back() < keys) {
    PadSpec pad{{0}, {keys - type.shape.back()}, {-1}};
    pad.value = boolean ? 0.0 : kNever;
    mask = context.Add(std::move(pad), {mask});
  }
  return boolean ? heads.AddMask("attn_mask", mask, kNever)
                 : heads.AddBias("attn_mask", mask);
}

// `past` counts the keys that come before the first query.
absl::Status AddMasks(const NodeContext& context, int64_t past, Heads& heads) {
  if (context.Has("attn_mask")) {
    ABSL_RETURN_IF_ERROR(AddGivenMask(context, heads));
  }
  const Expr keys = heads.KeyPositions();
  Expr first = context.Int64(past);
  if (context.Has("nonpad_kv_seqlen")) {
    const Expr lengths =
        Unsqueeze(context, context["nonpad_kv_seqlen"], {1, 2, 3});
    ABSL_RETURN_IF_ERROR(heads.AddMask(
        "nonpad_kv_seqlen", context.Map(kLess, {keys, lengths}), kNever));
    first = context.MapWith(kSub, lengths, heads.shape()[2]);
  }
  const Expr queries = context.Map(kAdd, {heads.QueryPositions(), first});
  for (const bool left : {true, false}) {
    const std::string_view name =
        left ? "left_window_size" : "right_window_size";
    int64_t reach = context.Int(name, -1);
    if (reach < -1) return Invalid(name, ": ", reach, " is below -1");
    if (!left && context.Flag("is_causal")) reach = 0;
    if (reach == -1) continue;
    const Expr distance = left ? context.Map(kSub, {queries, keys})
                               : context.Map(kSub, {keys, queries});
    ABSL_RETURN_IF_ERROR(heads.AddMask(
        name, context.MapWith(kLessOrEqual, distance, reach), kNever));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Attention(const NodeContext& context) {
  const bool joined = context.type().rank() == 3;
  const auto input = [&](std::string_view name, std::string_view count,
                         std::string_view past) {
    Expr x = joined
                 ? SplitHeads(context, name, context[name], context.Int(count))
                 : context[name];
    if (!context.Has(past)) return x;
    return context.Add(ConcatSpec{2}, {context[past], x});
  };
  const Expr key = input("K", "kv_num_heads", "past_key");
  const Expr value = input("V", "kv_num_heads", "past_value");
  ABSL_ASSIGN_OR_RETURN(
      Heads heads,
      Heads::Create(context, input("Q", "q_num_heads", "none"), key, value));
  ABSL_RETURN_IF_ERROR(AddMasks(
      context, context.Has("past_key") ? context.type(4).shape[2] : 0, heads));

  const Expr scores = heads.Scores();
  Expr capped = scores;
  if (const double cap = context.Real("softcap", 0); cap > 0) {
    capped = context.MapWith(
        kMul, context.Map(kTanh, {context.MapWith(kDiv, scores, cap)}), cap);
  }
  const Expr biased = heads.Biased(capped);
  ABSL_ASSIGN_OR_RETURN(const TensorType wide, context.TypeOf(biased));
  const bool exact =
      context.DTypeOf("softmax_precision", wide.dtype) == DType::kFloat64;
  const Expr weights = context.Cast(
      context.Add(SoftmaxSpec{},
                  {exact ? context.Cast(biased, DType::kFloat64) : biased}),
      wide.dtype);
  const Expr y = heads.ZeroMaskedRows(heads.Mix(weights));

  const int64_t mode = context.Int("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) {
    return Invalid("qk_matmul_output_mode: ", mode, " is not from 0 to 3");
  }
  const Expr steps[] = {scores, capped, biased, heads.ZeroMaskedRows(weights)};
  return Outputs(context, {joined ? JoinHeads(context, y) : y, key, value,
                           context.Cast(steps[mode], context.type().dtype)});
}

// `x` is [batch, heads, tokens, depth]. The others are [batch, tokens, pairs],
// and turn the first so many pairs of each head.
Expr Rotate(const NodeContext& context, const Expr& x, const Expr& cosines,
            const Expr& sines) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(x));
  if (type.rank() != 4) {
    return Invalid("X: ", ToString(type), " must have 3 or 4 axes");
  }
  const int64_t depth = type.shape[3];
  const int64_t asked = context.Int("rotary_embedding_dim");
  const int64_t turned = asked == 0 ? depth : asked, pairs = turned / 2;
  if (turned < 0 || turned > depth || turned % 2 != 0) {
    return Invalid("rotary_embedding_dim: ", turned,
                   " must be even, and at most a head's ", depth);
  }
  for (const auto& [name, table] :
       {std::pair("cos_cache", &cosines), std::pair("sin_cache", &sines)}) {
    ABSL_RETURN_IF_ERROR(CheckBroadcastsTo(
        context, name, *table, {type.shape[0], type.shape[2], pairs}));
  }
  const bool interleaved = context.Flag("interleaved");
  const auto half = [&](int64_t which) {
    return Slice(
        context, x,
        {interleaved ? AxisSlice{3, which, turned, 2}
                     : AxisSlice{3, which * pairs, (which + 1) * pairs}});
  };
  const Expr real = half(0), imaginary = half(1);
  const auto sum = [&](ElementOp op, const Expr& a, const Expr& b) {
    const auto times = [&](const Expr& part, const Expr& table) {
      return context.Map(kMul, {part, Unsqueeze(context, table, {-3})});
    };
    return Unsqueeze(context,
                     context.Map(op, {times(a, cosines), times(b, sines)}),
                     {interleaved ? 4 : 3});
  };
  Dims shape = type.shape;
  shape[3] = turned;
  Expr rotated = context.Reshape(
      context.Add(ConcatSpec{interleaved ? 4 : 3},
                  {sum(kSub, real, imaginary), sum(kAdd, imaginary, real)}),
      shape);
  if (turned == depth) return rotated;
  return context.Add(ConcatSpec{3},
                     {rotated, Slice(context, x, {{3, turned, depth}})});
}

Expr RotateAt(const NodeContext& context, int64_t heads,
              const std::optional<Expr>& positions) {
  const auto table = [&](std::string_view name) {
    return positions ? Gather(context, context[name], *positions, 0)
                     : context[name];
  };
  const bool joined = context.type().rank() == 3;
  Expr y = Rotate(
      context,
      joined ? SplitHeads(context, "X", context.input(), heads) : context["X"],
      table("cos_cache"), table("sin_cache"));
  return joined ? JoinHeads(context, y) : y;
}

Expr RotaryEmbedding(const NodeContext& context) {
  std::optional<Expr> positions;
  if (context.Has("position_ids")) positions = context["position_ids"];
  return RotateAt(context, context.Int("num_heads"), positions);
}

// The tables tell a head's depth, and one position is that of the first token.
Expr MicrosoftRotaryEmbedding(const NodeContext& context) {
  const TensorType x = context.builder().EvaluateType(context.input());
  const TensorType table = context.type(2);
  if (x.rank() < 3 || table.rank() != 2 || table.shape[1] == 0) {
    return Invalid("cos_cache: ", ToString(table), " cannot turn ",
                   ToString(x));
  }
  if (context.Real("scale", 1) != 1 || context.Flag("is_packed_batching")) {
    return Invalid("scale: must be 1, and is_packed_batching 0");
  }
  Expr positions = context["position_ids"];
  if (context.type(1).elements() == 1) {
    positions = context.Map(kAdd, {context.Reshape(positions, {1, 1}),
                                   Iota(context, x.shape.end()[-2])});
  }
  const int64_t heads = context.Int("num_heads");
  return RotateAt(context,
                  heads != 0 ? heads : x.shape.back() / (2 * table.shape[1]),
                  positions);
}

constexpr OpSchema kAttentionTable[] = {
    {"Attention", 23, Attention,
     "Q K V attn_mask? past_key? past_value? nonpad_kv_seqlen?",
     "is_causal:int q_num_heads:int kv_num_heads:int scale:float softcap:float "
     "softmax_precision:dtype qk_matmul_output_mode:int left_window_size:int "
     "right_window_size:int",
     4},
    {"RotaryEmbedding", 23, RotaryEmbedding,
     "X cos_cache sin_cache position_ids?",
     "interleaved:int num_heads:int rotary_embedding_dim:int"},
    {"com.microsoft.RotaryEmbedding", 1, MicrosoftRotaryEmbedding,
     "X position_ids cos_cache sin_cache",
     "interleaved:int num_heads:int rotary_embedding_dim:int scale:float "
     "is_packed_batching:int"},
};

}  // namespace

absl::Span<const OpSchema> AttentionOperators() { return kAttentionTable; }

}  // namespace tensord::formats::onnx_format
