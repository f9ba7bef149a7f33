#include "server/formats/hub/modules.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "kernels/copy/concat.h"
#include "kernels/reduce/reduce.h"
#include "server/formats/common/movement.h"
#include "server/formats/hub/layers.h"
#include "server/formats/hub/safetensors.h"

namespace tensord::formats::hub {
namespace {

constexpr size_t kMaxModules = 16;
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

Expr OverTokens(const Emitter& emit, ReduceKind kind, const Expr& x) {
  return emit.Add(ReduceSpec{.kind = kind, .axes = {1}}, {x});
}

// `x` lacks its first `skipped` tokens.
Expr PoolTokens(const Emitter& emit, const std::string& mode, const Expr& x,
                int64_t skipped) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const int64_t count = type.shape[1];
  if (mode == "mean") return OverTokens(emit, ReduceKind::kMean, x);
  if (mode == "max") return OverTokens(emit, ReduceKind::kMax, x);
  if (mode == "cls") return Squeeze(emit, Slice(emit, x, {{1, 0, 1}}), {1});
  if (mode == "lasttoken")
    return Squeeze(emit, Slice(emit, x, {{1, count - 1, count}}), {1});
  if (mode == "mean_sqrt_len_tokens") {
    return emit.MapWith(ElementOp::kDiv, OverTokens(emit, ReduceKind::kSum, x),
                        std::sqrt(static_cast<double>(count)));
  }
  // A token weighs as much as its position, counted from 1.
  const Expr positions =
      emit.MapWith(ElementOp::kAdd, Iota(emit, count), skipped + 1);
  const Expr weights =
      emit.Reshape(emit.Cast(positions, type.dtype), {count, 1});
  const int64_t total = count * skipped + count * (count + 1) / 2;
  return emit.MapWith(ElementOp::kDiv,
                      OverTokens(emit, ReduceKind::kSum,
                                 emit.Map(ElementOp::kMul, {x, weights})),
                      total);
}

Expr ToUnitLength(const Emitter& emit, const Expr& x) {
  const Expr norm = emit.Add(
      ReduceSpec{.kind = ReduceKind::kL2, .axes = {1}, .keep_dims = true}, {x});
  return emit.Map(ElementOp::kDiv,
                  {x, emit.MapWith(ElementOp::kMax, norm, 1e-12)});
}

}  // namespace

absl::StatusOr<Modules> Modules::Read(const std::filesystem::path& folder,
                                      MemoryAccount* account) {
  ABSL_ASSIGN_OR_RETURN(const Settings file,
                        Settings::Read(folder, "modules.json"));
  const std::vector<Settings> listed = file.Items();
  if (listed.size() > kMaxModules)
    file.Reject(absl::StrCat("at most ", kMaxModules, " modules"));
  Modules modules;
  for (const Settings& module : listed) {
    const std::string type = module["type"].Text();
    const std::string kind = type.starts_with("sentence_transformers.")
                                 ? type.substr(type.rfind('.') + 1)
                                 : "";
    const std::string path = module["path"].Text("");
    if (path.starts_with('.') || path.find('/') != std::string::npos)
      module["path"].Reject("a folder's name");
    ABSL_RETURN_IF_ERROR(file.status());
    const bool pooled = !modules.modes_.empty();
    if (kind == "Transformer" && &module == listed.data()) {
      if (!path.empty())
        module["path"].Refuse("the encoder must lie at the top of the folder");
    } else if (kind == "Normalize" && pooled) {
      modules.stages_.emplace_back(ToUnitLength);
      modules.description_ += ", Normalize";
    } else if (kind == (pooled ? "Dense" : "Pooling")) {
      ABSL_ASSIGN_OR_RETURN(const Settings config,
                            Settings::Read(folder, path + "/config.json"));
      if (config.is_null()) config.Reject("there, since modules.json lists it");
      ABSL_RETURN_IF_ERROR(
          pooled ? modules.AddDense(config, folder / path, account)
                 : modules.AddPooling(config));
    } else {
      module["type"].Refuse(
          "tensord takes a Transformer, a Pooling, and then any Dense and "
          "Normalize");
    }
  }
  ABSL_RETURN_IF_ERROR(file.status());
  if (modules.modes_.empty()) {
    modules.modes_ = {"mean"};
    modules.description_ =
        "mean pooling, since the folder has no pooling config";
  }
  return modules;
}

absl::Status Modules::AddPooling(const Settings& config) {
  // The old form has a flag for each mode, and joins them in this order.
  static constexpr std::pair<std::string_view, std::string_view> kFlags[] = {
      {"cls", "pooling_mode_cls_token"},
      {"max", "pooling_mode_max_tokens"},
      {"mean", "pooling_mode_mean_tokens"},
      {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
      {"weightedmean", "pooling_mode_weightedmean_tokens"},
      {"lasttoken", "pooling_mode_lasttoken"}};
  const Settings named = config["pooling_mode"];
  std::vector<std::string_view> known = {"embedding_dimension",
                                         "word_embedding_dimension",
                                         "include_prompt", "pooling_mode"};
  for (const auto& [mode, flag] : kFlags) {
    known.push_back(flag);
    if (named.is_null() && config[flag].Flag(false)) modes_.emplace_back(mode);
  }
  config.RefuseOthers(known);
  for (const Settings& mode :
       named.is_text() ? std::vector{named} : named.Items()) {
    modes_.push_back(mode.Text());
    if (std::ranges::none_of(kFlags, [&](const auto& flag) {
          return flag.first == modes_.back();
        }))
      mode.Refuse();
  }
  if (modes_.size() > std::size(kFlags)) named.Reject("without repeats");
  if (modes_.empty()) modes_ = {"mean"};
  pools_prompt_ = config["include_prompt"].Flag(true);
  description_ = absl::StrCat(absl::StrJoin(modes_, " and "), " pooling",
                              pools_prompt_ ? "" : " without the prompt");
  return config.status();
}

absl::Status Modules::AddDense(const Settings& config,
                               const std::filesystem::path& folder,
                               MemoryAccount* account) {
  config.RefuseOthers({"activation_function", "bias", "in_features",
                       "out_features", "module_input_name",
                       "module_output_name"});
  for (const char* key : {"module_input_name", "module_output_name"}) {
    if (config[key].Text("sentence_embedding") != "sentence_embedding")
      config[key].Refuse();
  }
  const Nonlinearity activation =
      ReadNonlinearity(config["activation_function"], Nonlinearity::kTanh);
  const bool bias = config["bias"].Flag(true);
  ABSL_RETURN_IF_ERROR(config.status());
  ABSL_ASSIGN_OR_RETURN(
      const Safetensors file,
      Safetensors::Open(folder / "model.safetensors", account),
      _.SetPrepend()
          << "a Dense module needs safetensors, and not pickled weights: ");
  std::map<std::string, Constant> weights;
  for (const std::string name : {"linear.weight", "linear.bias"}) {
    if (name.ends_with("bias") && !bias) continue;
    ABSL_ASSIGN_OR_RETURN(Constant weight, file.Read(name));
    weights.emplace(name, std::move(weight));
  }
  stages_.emplace_back([=](const Emitter& emit, const Expr& x) {
    const auto find = [&](const std::string& name) -> absl::StatusOr<Constant> {
      return weights.at(name);
    };
    const Layers nn(emit.builder(), find);
    return nn.Activate(activation, nn.Linear("linear", x, bias));
  });
  description_ += ", Dense";
  return absl::OkStatus();
}

void Modules::Truncate(int64_t width) {
  stages_.emplace_back([width](const Emitter& emit, const Expr& x) {
    return Slice(emit, x, {{1, 0, width}});
  });
  absl::StrAppend(&description_, ", cut to ", width);
}

Expr Modules::Apply(const Emitter& emit, Expr tokens, int64_t skipped) const {
  emit.builder().set_context("pooling: ");
  tokens = emit.Cast(tokens, DType::kFloat32);
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(tokens));
  if (type.rank() != 3)
    return Invalid("the encoder gives ", ToString(type),
                   ", and not a vector for each token");
  skipped = std::min(skipped, type.shape[1] - 1);
  if (skipped > 0) tokens = Slice(emit, tokens, {{1, skipped, kToTheEnd}});
  Expr x = PoolTokens(emit, modes_[0], tokens, skipped);
  for (size_t i = 1; i < modes_.size(); ++i) {
    x = emit.Add(ConcatSpec{.axis = 1},
                 {x, PoolTokens(emit, modes_[i], tokens, skipped)});
  }
  for (const Stage& stage : stages_) x = stage(emit, x);
  return x;
}

}  // namespace tensord::formats::hub
