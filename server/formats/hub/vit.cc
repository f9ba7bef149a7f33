#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/copy/concat.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"
#include "server/formats/hub/architectures.h"

namespace tensord::formats::hub {
namespace {

class Vit {
 public:
  Vit(const Settings& config, bool head)
      : head_(head),
        qkv_bias_(config["qkv_bias"].Flag(true)),
        layers_(config["num_hidden_layers"].Integer(1, kMaxLayers, 12)),
        heads_(config["num_attention_heads"].Integer(1, kMaxWidth, 12)),
        patch_(config["patch_size"].Integer(1, kMaxWidth, 16)),
        epsilon_(config["layer_norm_eps"].Real(1e-12)),
        activation_(
            ReadNonlinearity(config["hidden_act"], Nonlinearity::kGelu)) {}

  absl::StatusOr<Values> operator()(const Layers& nn,
                                    const Values& inputs) const {
    Expr x = Embed(nn, inputs[0]);
    for (int64_t i = 0; i < layers_ && x.ok(); ++i)
      x = Layer(nn, absl::StrCat("encoder.layer.", i, "."), x);
    x = nn.LayerNorm("layernorm", x, epsilon_);
    return Collect({head_ ? nn.Linear("classifier", nn.TokenAt(x, 0)) : x});
  }

 private:
  Expr Embed(const Layers& nn, Value pixels) const {
    const std::string projection = "embeddings.patch_embeddings.projection";
    const Expr patches =
        nn.Sum(nn.Conv2d(projection, ToChannelsLast(nn, pixels), patch_, 0),
               nn.Weight(projection + ".bias"));
    ABSL_ASSIGN_OR_RETURN(const TensorType grid, nn.TypeOf(patches));
    const Expr first =
        Expand(nn, nn.Weight("embeddings.cls_token"), {grid.shape[0], 1, 1});
    const Expr rest =
        ReshapeInferring(nn, patches, {grid.shape[0], -1, grid.shape[3]});
    return nn.Sum(nn.Add(ConcatSpec{.axis = 1}, {first, rest}),
                  nn.Weight("embeddings.position_embeddings"));
  }

  Expr Layer(const Layers& nn, const std::string& at, Expr x) const {
    Expr normal = nn.LayerNorm(at + "layernorm_before", x, epsilon_);
    const Expr query =
        nn.Linear(at + "attention.attention.query", normal, qkv_bias_);
    const Expr keys =
        nn.Linear(at + "attention.attention.key", normal, qkv_bias_);
    const Expr values =
        nn.Linear(at + "attention.attention.value", normal, qkv_bias_);
    x = nn.Sum(nn.Linear(at + "attention.output.dense",
                         nn.Attention(query, keys, values, heads_)),
               x);
    normal = nn.LayerNorm(at + "layernorm_after", x, epsilon_);
    return nn.Sum(
        nn.Linear(at + "output.dense",
                  nn.Activate(activation_,
                              nn.Linear(at + "intermediate.dense", normal))),
        x);
  }

  bool head_;
  bool qkv_bias_;
  int64_t layers_;
  int64_t heads_;
  int64_t patch_;
  double epsilon_;
  Nonlinearity activation_;
};

}  // namespace

Architecture DescribeVit(const Settings& config, bool head) {
  const int64_t side = config["image_size"].Integer(1, kMaxWidth, 224);
  const int64_t width = config["hidden_size"].Integer(1, kMaxWidth, 768);
  Architecture vit = {.prefix = "vit.",
                      .example = {{DType::kFloat32, {1, 3, side, side}}},
                      .build = Vit(config, head)};
  vit.signature.inputs = {BatchPort("pixel_values", {3, side, side})};
  vit.signature.outputs = {
      head ? BatchPort("logits", {CountLabels(config)})
           : BatchPort("last_hidden_state", {Port::kAnyLength, width})};
  return vit;
}

}  // namespace tensord::formats::hub
