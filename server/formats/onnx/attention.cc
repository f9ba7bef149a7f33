#include "server/formats/onnx/attention.h"

#include <cmath>
#include <limits>

#include "absl/status/status_macros.h"
#include "kernels/reduce/reduce.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"
#include "server/formats/onnx/operands.h"

namespace tensord::formats::onnx_format {
namespace {

Expr RepeatHeads(const Emitter& emit, const Expr& x, int64_t heads) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, emit.TypeOf(x));
  const int64_t times = heads / type.shape[1];
  if (times == 1) return x;
  type.shape[1] = heads;
  return emit.Reshape(Expand(emit, Unsqueeze(emit, x, {2}), {times, 1, 1}),
                      type.shape);
}

}  // namespace

absl::StatusOr<Heads> Heads::Create(const NodeContext& context,
                                    const Expr& query, const Expr& key,
                                    const Expr& value) {
  ABSL_ASSIGN_OR_RETURN(const Values all, Collect({query, key, value}));
  // The masks are made for these lengths.
  GraphBuilder& builder = context.builder();
  const Dims q = builder.EvaluateType(all[0]).shape;
  const Dims k = builder.EvaluateType(all[1]).shape;
  const Dims v = builder.type(all[2]).shape;
  if (q.size() != 4 || k.size() != 4 || v.size() != 4 || q[0] != k[0] ||
      q[3] != k[3] || k[1] == 0 || q[1] % k[1] != 0 ||
      DimsView(k).first(3) != DimsView(v).first(3)) {
    return Invalid("inputs: as [batch, heads, tokens, depth], the query ",
                   ToString(q), ", the key ", ToString(k), " and the value ",
                   ToString(v), " do not go together");
  }
  Heads heads(context);
  ABSL_ASSIGN_OR_RETURN(heads.query_, Widened(context, "query", query));
  heads.given_ = builder.type(all[0]).dtype;
  heads.wide_ = builder.type(*heads.query_).dtype;
  heads.key_ = RepeatHeads(context, context.Cast(key, heads.wide_), q[1]);
  heads.value_ = RepeatHeads(context, context.Cast(value, heads.wide_), q[1]);
  heads.depth_ = q[3];
  heads.shape_ = {q[0], q[1], q[2], k[2]};
  return heads;
}

Expr Heads::Scores() const {
  const double scale = context_->Real("scale", 0);
  return context_->MapWith(
      ElementOp::kMul,
      formats::MatMul(*context_, query_, TransposeMatrices(*context_, key_)),
      scale != 0 ? scale : 1 / std::sqrt(depth_));
}

Expr Heads::QueryPositions() const {
  return Unsqueeze(*context_, Iota(*context_, shape_[2]), {1});
}

Expr Heads::KeyPositions() const { return Iota(*context_, shape_[3]); }

absl::Status Heads::AddBias(std::string_view field, const Expr& bias) {
  ABSL_RETURN_IF_ERROR(CheckBroadcastsTo(*context_, field, bias, shape_));
  ABSL_ASSIGN_OR_RETURN(bias_, Biased(context_->Cast(bias, wide_)));
  return absl::OkStatus();
}

absl::Status Heads::AddMask(std::string_view field, const Expr& allowed,
                            double penalty) {
  return AddBias(field, context_->Map(ElementOp::kSelect,
                                      {allowed, context_->Literal(0.0, wide_),
                                       context_->Literal(penalty, wide_)}));
}

Expr Heads::Biased(const Expr& scores) const {
  return bias_ ? context_->Map(ElementOp::kAdd, {scores, *bias_}) : scores;
}

Expr Heads::ZeroMaskedRows(const Expr& x) const {
  if (!bias_ || shape_[3] == 0) return x;
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context_->TypeOf(x));
  const Expr largest =
      context_->Add(ReduceSpec{ReduceKind::kMax, {-1}, /*keep_dims=*/true},
                    {Expand(*context_, *bias_, {1})});
  const Expr masked = context_->MapWith(
      ElementOp::kEqual, largest, -std::numeric_limits<double>::infinity());
  return context_->Map(ElementOp::kSelect,
                       {masked, context_->Literal(0.0, type.dtype), x});
}

Expr Heads::Mix(const Expr& weights) const {
  return context_->Cast(formats::MatMul(*context_, weights, value_), given_);
}

}  // namespace tensord::formats::onnx_format
