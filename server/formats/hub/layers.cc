#include "server/formats/hub/layers.h"

#include <cmath>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "kernels/attention/attention.h"
#include "kernels/norm/layer_norm.h"
#include "kernels/softmax/softmax.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"

namespace tensord::formats::hub {

Nonlinearity ReadNonlinearity(const Settings& name, Nonlinearity otherwise) {
  using enum Nonlinearity;
  static const std::map<std::string, Nonlinearity> kByName = {
      {"identity", kNone},      {"linear", kNone},
      {"relu", kRelu},          {"gelu", kGelu},
      {"gelu_python", kGelu},   {"gelu_new", kGeluTanh},
      {"gelu_fast", kGeluTanh}, {"gelu_pytorch_tanh", kGeluTanh},
      {"silu", kSilu},          {"swish", kSilu},
      {"tanh", kTanh},          {"sigmoid", kSigmoid}};
  if (name.is_null()) return otherwise;
  const std::string text = absl::AsciiStrToLower(name.Text());
  const auto found = kByName.find(text.substr(text.rfind('.') + 1));
  if (found != kByName.end()) return found->second;
  name.Refuse();
  return otherwise;
}

Expr Layers::Weight(const std::string& name) const {
  ABSL_ASSIGN_OR_RETURN(const Constant weight, find_(name));
  return builder().AddWeight(weight);
}

Expr Layers::Embedding(const std::string& name, const Expr& ids) const {
  builder().set_context(name + ": ");
  return Gather(*this, Weight(name + ".weight"), ids, /*axis=*/0);
}

Expr Layers::Linear(const std::string& name, const Expr& x, bool bias) const {
  ABSL_RETURN_IF_ERROR(x.status());
  builder().set_context(name + ": ");
  ABSL_ASSIGN_OR_RETURN(const Value weight, Weight(name + ".weight"));
  ABSL_ASSIGN_OR_RETURN(const Value product,
                        MatMul(*this, x, TransposeMatrices(*this, weight)),
                        _.SetPrepend() << name << ": ");
  return bias ? Sum(product, Weight(name + ".bias")) : product;
}

Expr Layers::LayerNorm(const std::string& name, const Expr& x,
                       double epsilon) const {
  builder().set_context(name + ": ");
  return Add(LayerNormSpec{.epsilon = epsilon},
             {x, Weight(name + ".weight"), Weight(name + ".bias")});
}

Expr Layers::BatchNorm(const std::string& name, const Expr& x) const {
  using enum ElementOp;
  constexpr double kEpsilon = 1e-5;
  const Expr deviation =
      Map(kSqrt, {MapWith(kAdd, Weight(name + ".running_var"), kEpsilon)});
  const Expr scale = Map(kDiv, {Weight(name + ".weight"), deviation});
  const Expr shift =
      Map(kSub, {Weight(name + ".bias"),
                 Map(kMul, {Weight(name + ".running_mean"), scale})});
  return Sum(Map(kMul, {x, scale}), shift);
}

Expr Layers::Conv2d(const std::string& name, const Expr& x, int64_t stride,
                    int64_t padding) const {
  builder().set_context(name + ": ");
  const Expr filter =
      Add(TransposeSpec{{2, 3, 1, 0}}, {Weight(name + ".weight")});
  return Conv(*this, x, filter,
              {.strides = {stride, stride},
               .pads_begin = {padding, padding},
               .pads_end = {padding, padding}},
              ConvPadding::kExplicit);
}

Expr Layers::Activate(Nonlinearity kind, const Expr& x) const {
  switch (kind) {
    case Nonlinearity::kNone:
      return x;
    case Nonlinearity::kRelu:
      return MapWith(ElementOp::kMax, x, 0.0);
    case Nonlinearity::kGelu:
      return Map(ElementOp::kGelu, {x});
    case Nonlinearity::kGeluTanh:
      return Map(ElementOp::kGeluTanh, {x});
    case Nonlinearity::kSilu:
      return Map(ElementOp::kSilu, {x});
    case Nonlinearity::kTanh:
      return Map(ElementOp::kTanh, {x});
    case Nonlinearity::kSigmoid:
      return Map(ElementOp::kSigmoid, {x});
  }
  __builtin_unreachable();
}

Expr Layers::Attention(const Expr& query, const Expr& keys, const Expr& values,
                       int64_t heads, const std::optional<Expr>& bias) const {
  const auto split = [&](const Expr& x) {
    return SplitHeads(*this, "num_attention_heads", x, heads);
  };
  const Expr queries = split(query);
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOf(queries));
  const Expr columns = TransposeMatrices(*this, split(keys));
  const double scale = 1 / std::sqrt(static_cast<double>(type.shape.back()));
  // The planner would make this of what follows, but the scores of a long text
  // would be over the limit on tensors before it did.
  if (type.shape[2] > 1024 && !bias) {
    return JoinHeads(*this,
                     Add(AttentionSpec{.scale = static_cast<float>(scale)},
                         {queries, columns, split(values)}));
  }
  Expr scores =
      MapWith(ElementOp::kMul, MatMul(*this, queries, columns), scale);
  if (bias) scores = Sum(scores, *bias);
  const Expr weights = Add(SoftmaxSpec{}, {scores});
  return JoinHeads(*this, MatMul(*this, weights, split(values)));
}

Expr Layers::TokenAt(const Expr& x, int64_t position) const {
  return Squeeze(*this, Slice(*this, x, {{1, position, position + 1}}), {1});
}

}  // namespace tensord::formats::hub
