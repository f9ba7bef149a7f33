#include <algorithm>
#include <cmath>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/cumsum/cumsum.h"
#include "server/formats/common/movement.h"
#include "server/formats/common/products.h"
#include "server/formats/hub/architectures.h"

namespace tensord::formats::hub {
namespace {

// The family shares one layer, and differs mostly in what it calls the parts.
struct Dialect {
  std::string prefix;
  std::string layers;
  std::string query, keys, values, attended, attended_norm;
  std::string widen, narrow, output_norm;
  std::string pooler, classifier;
  Nonlinearity pooled = Nonlinearity::kTanh;
  bool has_token_types = true;
  bool counts_from_padding = false;  // Its first position is pad_token_id + 1.
  bool has_relative_bias = false;
};

std::optional<Dialect> DialectOf(const std::string& model_type) {
  Dialect dialect = {.prefix = "bert.",
                     .layers = "encoder.layer.",
                     .query = "attention.self.query",
                     .keys = "attention.self.key",
                     .values = "attention.self.value",
                     .attended = "attention.output.dense",
                     .attended_norm = "attention.output.LayerNorm",
                     .widen = "intermediate.dense",
                     .narrow = "output.dense",
                     .output_norm = "output.LayerNorm",
                     .pooler = "pooler.dense",
                     .classifier = "classifier"};
  if (model_type == "bert") return dialect;
  if (model_type == "distilbert") {
    return Dialect{.prefix = "distilbert.",
                   .layers = "transformer.layer.",
                   .query = "attention.q_lin",
                   .keys = "attention.k_lin",
                   .values = "attention.v_lin",
                   .attended = "attention.out_lin",
                   .attended_norm = "sa_layer_norm",
                   .widen = "ffn.lin1",
                   .narrow = "ffn.lin2",
                   .output_norm = "output_layer_norm",
                   .pooler = "pre_classifier",
                   .classifier = "classifier",
                   .pooled = Nonlinearity::kRelu,
                   .has_token_types = false};
  }
  dialect.prefix = "roberta.";
  dialect.pooler = "classifier.dense";
  dialect.classifier = "classifier.out_proj";
  dialect.counts_from_padding = true;
  if (model_type == "roberta" || model_type == "xlm-roberta" ||
      model_type == "camembert")
    return dialect;
  if (model_type != "mpnet") return std::nullopt;
  dialect.prefix = "mpnet.";
  dialect.query = "attention.attn.q";
  dialect.keys = "attention.attn.k";
  dialect.values = "attention.attn.v";
  dialect.attended = "attention.attn.o";
  dialect.attended_norm = "attention.LayerNorm";
  dialect.has_token_types = false;
  dialect.has_relative_bias = true;
  return dialect;
}

// Beyond it, all distances share a bucket.
constexpr int64_t kFarthest = 128;

// MPNet's bucket for each offset of a key from its query, from -kFarthest on.
// Each direction has 8 exact ones, and 8 that widen geometrically.
Constant RelativeBuckets() {
  Dims buckets;
  for (int64_t offset = -kFarthest; offset <= kFarthest; ++offset) {
    const int64_t distance = std::abs(offset);
    const int64_t bucket =
        distance < 8
            ? distance
            : std::min<int64_t>(
                  15,
                  8 + static_cast<int64_t>(
                          2 * std::log2(static_cast<double>(distance) / 8)));
    buckets.push_back(bucket + (offset > 0 ? 16 : 0));
  }
  return Constant::Of(buckets);
}

class Encoder {
 public:
  Encoder(Dialect dialect, const Settings& config, bool head)
      : names_(std::move(dialect)),
        head_(head),
        layers_(config["num_hidden_layers"]
                    .Or(config["n_layers"])
                    .Integer(1, kMaxLayers)),
        heads_(config["num_attention_heads"]
                   .Or(config["n_heads"])
                   .Integer(1, kMaxWidth)),
        padding_(names_.has_relative_bias
                     ? 1
                     : config["pad_token_id"].Integer(0, kMaxWidth, 1)),
        epsilon_(config["layer_norm_eps"].Real(1e-12)),
        activation_(
            ReadNonlinearity(config["hidden_act"].Or(config["activation"]),
                             Nonlinearity::kGelu)) {}

  // The inputs are the ids, the positions from 0, and perhaps the token types.
  absl::StatusOr<Values> operator()(const Layers& nn,
                                    const Values& inputs) const {
    Expr x = nn.Embedding("embeddings.word_embeddings", inputs[0]);
    if (names_.has_token_types)
      x = nn.Sum(x,
                 nn.Embedding("embeddings.token_type_embeddings", inputs[2]));
    const Expr positions = names_.counts_from_padding
                               ? PositionsAfterPadding(nn, inputs[0])
                               : inputs[1];
    x = nn.Sum(x, nn.Embedding("embeddings.position_embeddings", positions));
    x = nn.LayerNorm("embeddings.LayerNorm", x, epsilon_);

    std::optional<Expr> bias;
    if (names_.has_relative_bias) bias = RelativeBias(nn, inputs[1]);
    for (int64_t i = 0; i < layers_ && x.ok(); ++i)
      x = Layer(nn, absl::StrCat(names_.layers, i, "."), x, bias);
    if (head_) {
      x = nn.Linear(names_.classifier,
                    nn.Activate(names_.pooled,
                                nn.Linear(names_.pooler, nn.TokenAt(x, 0))));
    }
    return Collect({x});
  }

 private:
  Expr Layer(const Layers& nn, const std::string& at, Expr x,
             const std::optional<Expr>& bias) const {
    const Expr query = nn.Linear(at + names_.query, x);
    const Expr keys = nn.Linear(at + names_.keys, x);
    const Expr values = nn.Linear(at + names_.values, x);
    const Expr attended = nn.Linear(
        at + names_.attended, nn.Attention(query, keys, values, heads_, bias));
    x = nn.LayerNorm(at + names_.attended_norm, nn.Sum(attended, x), epsilon_);
    const Expr wide = nn.Activate(activation_, nn.Linear(at + names_.widen, x));
    return nn.LayerNorm(at + names_.output_norm,
                        nn.Sum(nn.Linear(at + names_.narrow, wide), x),
                        epsilon_);
  }

  // A text may spell out the padding token, which then takes no position.
  Expr PositionsAfterPadding(const Layers& nn, Value ids) const {
    const Expr counts =
        nn.Cast(nn.MapWith(ElementOp::kNotEqual, ids, padding_), DType::kInt64);
    return nn.MapWith(ElementOp::kAdd,
                      nn.Map(ElementOp::kMul,
                             {nn.Add(CumSumSpec{.axis = 1}, {counts}), counts}),
                      padding_);
  }

  // [heads, queries, keys].
  static Expr RelativeBias(const Layers& nn, Value positions) {
    using enum ElementOp;
    static const Constant kBuckets = RelativeBuckets();
    const Expr keys = Slice(nn, positions, {{0, 0, 1}});
    const Expr offsets = nn.MapWith(
        kAdd, nn.Map(kSub, {keys, TransposeMatrices(nn, keys)}), kFarthest);
    const Expr clamped =
        nn.MapWith(kMin, nn.MapWith(kMax, offsets, int64_t{0}), 2 * kFarthest);
    const Expr by_offset = nn.Embedding("encoder.relative_attention_bias",
                                        nn.builder().AddConstant(kBuckets));
    return Gather(nn, TransposeMatrices(nn, by_offset), clamped, /*axis=*/1);
  }

  Dialect names_;
  bool head_;
  int64_t layers_;
  int64_t heads_;
  int64_t padding_;
  double epsilon_;
  Nonlinearity activation_;
};

}  // namespace

std::optional<Architecture> DescribeEncoder(const Settings& config, bool head) {
  const std::optional<Dialect> dialect = DialectOf(config["model_type"].Text());
  if (!dialect) return std::nullopt;
  if (config["position_embedding_type"].Text("absolute") != "absolute")
    config["position_embedding_type"].Refuse();
  for (const char* key : {"is_decoder", "is_causal", "add_cross_attention",
                          "pruned_heads", "auto_map"}) {
    if (config[key].is_truthy()) config[key].Refuse();
  }
  Architecture encoder = {.prefix = dialect->prefix,
                          .build = Encoder(*dialect, config, head)};
  std::vector<std::string> inputs = {"input_ids", "position_ids"};
  if (dialect->has_token_types) inputs.emplace_back("token_type_ids");
  for (std::string& name : inputs) {
    encoder.signature.inputs.push_back({.name = std::move(name),
                                        .dtype = DType::kInt64,
                                        .shape = Dims(2, Port::kAnyLength)});
    encoder.example.push_back({DType::kInt64, {1, 2}});
  }
  const int64_t width =
      config["hidden_size"].Or(config["dim"]).Integer(1, kMaxWidth);
  encoder.signature.outputs = {
      head ? BatchPort("logits", {CountLabels(config)})
           : BatchPort("last_hidden_state", {Port::kAnyLength, width})};
  return encoder;
}

std::optional<int64_t> MaxPositions(const Settings& config) {
  const Settings positions = config["max_position_embeddings"];
  if (!positions.is_number() || positions.Real() <= 0) return std::nullopt;
  const std::optional<Dialect> dialect =
      DialectOf(config["model_type"].Text(""));
  const bool skips = dialect && dialect->counts_from_padding;
  return positions.Integer(1, 1 << 30) -
         (skips ? config["pad_token_id"].Integer(0, kMaxWidth, 1) + 1 : 0);
}

}  // namespace tensord::formats::hub
