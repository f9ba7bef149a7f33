#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/hub/architectures.h"
#include "server/formats/hub/extended_model.h"
#include "server/formats/hub/front_ends.h"
#include "server/formats/hub/modules.h"
#include "server/formats/hub/tokenizer_file.h"

namespace tensord::formats::hub {
namespace {

using Role = TextFrontEnd::Role;

constexpr int64_t kMaxTokens = 32768;
constexpr size_t kMaxPrompts = 32;

absl::StatusOr<Role> RoleOf(const Port& port) {
  static const std::map<std::string, Role> kRoles = {
      {"input_ids", Role::kIds},
      {"attention_mask", Role::kMask},
      {"token_type_ids", Role::kTypes},
      {"position_ids", Role::kPositions}};
  if (!kRoles.contains(port.name)) {
    return absl::UnimplementedError(
        absl::StrCat("the network's input ", Quote(port.name),
                     " is not made by a tokenizer; ", kServeBare));
  }
  // No fixed length takes both of these.
  const auto takes = [&](DType dtype) {
    return port.Takes({dtype, {1, 2}}) && port.Takes({dtype, {1, 3}});
  };
  if (takes(DType::kInt64) || takes(DType::kInt32)) return kRoles.at(port.name);
  return absl::UnimplementedError(absl::StrCat(
      "the network's input ", Quote(port.name),
      " must be INT64 or INT32, of [batch, tokens] with any number of tokens"));
}

absl::StatusOr<int> FindOutput(const Signature& ports, bool has_head) {
  using Names = std::vector<std::string_view>;
  for (const std::string_view name :
       has_head ? Names{"logits"}
                : Names{"last_hidden_state", "token_embeddings"}) {
    const auto found = std::ranges::find(ports.outputs, name, &Port::name);
    if (found != ports.outputs.end())
      return static_cast<int>(found - ports.outputs.begin());
  }
  if (has_head || ports.outputs[0].name != "logits") return 0;
  return absl::UnimplementedError(
      absl::StrCat("the network gives 'logits', but config.json names no "
                   "...ForSequenceClassification; ",
                   kServeBare));
}

// Tokenizers write 1e30 for no limit.
int64_t ReadLimit(const Settings& sentence, const Settings& tokenizer,
                  const Settings& config) {
  const Settings stated = sentence["max_seq_length"]
                              .Or(tokenizer["model_max_length"])
                              .Or(tokenizer["max_len"]);
  const std::optional<int64_t> positions = MaxPositions(config);
  const double limit = stated.Real(1e30);
  if (limit < 1) stated.Reject("at least 1");
  const int64_t most =
      std::min(kMaxTokens, positions.value_or(limit > 1e9 ? 512 : kMaxTokens));
  return static_cast<int64_t>(
      std::min(std::max(limit, 1.0), static_cast<double>(most)));
}

absl::Status ReadPrompts(const Settings& file, TextFrontEnd& front) {
  for (const auto& [name, text] : file["prompts"].Entries())
    front.prompts[name].text = text.Text("");
  if (front.prompts.size() > kMaxPrompts)
    file["prompts"].Reject(absl::StrCat("at most ", kMaxPrompts, " prompts"));
  const std::string preset = file["default_prompt_name"].Text("");
  if (!preset.empty() && !front.prompts.contains(preset))
    file["default_prompt_name"].Reject("among the prompts");
  front.prompts[""] =
      preset.empty() ? TextFrontEnd::Prompt() : front.prompts[preset];
  return file.status();
}

// The settings that sentence-transformers keeps for the encoder itself.
absl::StatusOr<Settings> ReadTransformerModule(const Folder& folder) {
  absl::StatusOr<Settings> file;
  for (const char* name : {"bert", "roberta", "distilbert", "camembert",
                           "albert", "xlm-roberta", "xlnet"}) {
    file = Settings::Read(folder.path,
                          absl::StrCat("sentence_", name, "_config.json"));
    if (!file.ok() || !file->is_null()) break;
  }
  ABSL_RETURN_IF_ERROR(file.status());
  for (const char* key :
       {"tokenizer_args", "processor_kwargs", "processing_kwargs",
        "config_args", "config_kwargs", "query_length", "document_length"}) {
    if ((*file)[key].is_truthy()) (*file)[key].Refuse();
  }
  const std::string usual = folder.has_head ? "logits" : "last_hidden_state";
  const Settings output =
      (*file)["modality_config"]["text"]["method_output_name"];
  if (output.Text(usual) != usual) output.Refuse();
  return file;
}

absl::StatusOr<TextFrontEnd> ReadFrontEnd(const Folder& folder,
                                          const Signature& ports) {
  ABSL_ASSIGN_OR_RETURN(const Settings sentence, ReadTransformerModule(folder));
  ABSL_ASSIGN_OR_RETURN(const NamedTokens named,
                        NamedTokens::Read(folder.path));
  const Settings& config = named.config;
  ABSL_ASSIGN_OR_RETURN(
      media::Tokenizer tokenizer,
      ReadTokenizer(folder.path, named, sentence["do_lower_case"].Flag(false)));
  TextFrontEnd front = {std::move(tokenizer),
                        ReadLimit(sentence, config, folder.config)};
  front.uses_types =
      folder.config["type_vocab_size"].Integer(0, kMaxWidth, 2) > 1;
  for (const Settings& file : {sentence, config, folder.config})
    ABSL_RETURN_IF_ERROR(file.status());
  if (front.max_tokens <=
      front.tokenizer.special_tokens(/*pair=*/folder.has_head)) {
    return Invalid("a limit of ", front.max_tokens,
                   " tokens leaves no room for a text");
  }
  for (const Port& port : ports.inputs) {
    ABSL_ASSIGN_OR_RETURN(front.inputs.emplace_back(), RoleOf(port));
  }
  return front;
}

// An output for each number of tokens that a prompt keeps out of the pool.
absl::StatusOr<std::vector<ExtraOutput>> PooledOutputs(const Modules& modules,
                                                       int source, int first,
                                                       TextFrontEnd& front) {
  std::vector<ExtraOutput> extra;
  std::map<int64_t, int> by_skipped;
  for (auto& [name, prompt] : front.prompts) {
    int64_t skipped = 0;
    if (!modules.pools_prompt() && !prompt.text.empty()) {
      ABSL_ASSIGN_OR_RETURN(
          const media::Encoding encoded,
          front.tokenizer.Encode(prompt.text, front.max_tokens));
      skipped =
          std::ssize(encoded.ids) - front.tokenizer.ends_with_special_token();
    }
    const auto [entry, is_new] =
        by_skipped.emplace(skipped, first + extra.size());
    prompt.output = entry->second;
    if (!is_new) continue;
    extra.push_back({{.name = "embedding"},
                     source,
                     [modules, skipped](const Emitter& emit, Value tokens) {
                       return modules.Apply(emit, tokens, skipped);
                     }});
  }
  return extra;
}

// The width of an output, which an ONNX file need not declare.
int64_t WidthOf(const Model& network, int output) {
  constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
  GraphBuilder builder({kUnlimited, kUnlimited});
  std::vector<std::optional<Value>> inputs;
  for (const TensorType& type : network.ExampleInputs())
    inputs.emplace_back(*builder.AddInput(type));
  const absl::StatusOr<Values> outputs = network.Build(inputs, builder);
  if (!outputs.ok() || builder.type((*outputs)[output]).rank() != 2)
    return Port::kAnyLength;
  return builder.type((*outputs)[output]).shape[1];
}

Port TextPort(std::string name, bool optional) {
  return {.name = std::move(name),
          .dtype = DType::kUint8,
          .shape = Dims{Port::kAnyLength},
          .optional = optional,
          .content = Port::Content::kText};
}

}  // namespace

absl::StatusOr<HubModel> ForText(const Folder& folder,
                                 std::unique_ptr<const Model> network) {
  const Signature ports = network->signature();
  ABSL_ASSIGN_OR_RETURN(const int source, FindOutput(ports, folder.has_head));
  ABSL_ASSIGN_OR_RETURN(TextFrontEnd front, ReadFrontEnd(folder, ports));
  ABSL_ASSIGN_OR_RETURN(
      const Settings sentence,
      Settings::Read(folder.path, "config_sentence_transformers.json"));
  const int64_t kept = sentence["truncate_dim"].Integer(1, kMaxWidth, 0);
  ABSL_RETURN_IF_ERROR(ReadPrompts(sentence, front));

  const int first = static_cast<int>(ports.outputs.size());
  std::string description =
      absl::StrCat("texts of up to ", front.max_tokens, " tokens: ");
  std::vector<ExtraOutput> extra;
  if (folder.has_head) {
    extra.push_back(
        {{.name = "logits"}, source, [](const Emitter& emit, Value x) {
           return emit.Cast(x, DType::kFloat32);
         }});
    for (auto& [name, prompt] : front.prompts) prompt.output = first;
    description += "a classification head";
  } else {
    ABSL_ASSIGN_OR_RETURN(Modules modules,
                          Modules::Read(folder.path, network->account()));
    if (kept > 0) modules.Truncate(kept);
    ABSL_ASSIGN_OR_RETURN(extra, PooledOutputs(modules, source, first, front));
    description += modules.description();
  }
  if (!front.prompts[""].text.empty())
    description += ", with the prompt " + Quote(front.prompts[""].text);

  std::vector<TensorType> example;
  example.reserve(ports.inputs.size());
  for (const Port& port : ports.inputs)
    example.push_back(
        {port.dtype, {1, std::min<int64_t>(front.max_tokens, 128)}});
  const std::string answer = extra[0].port.name;
  network = Extend(std::move(network), std::move(extra), std::move(example));

  Signature signature = {ports.platform,
                         {TextPort("text", false)},
                         {BatchPort(answer, {WidthOf(*network, first)})}};
  if (folder.has_head) {
    signature.inputs.push_back(TextPort("text_pair", /*optional=*/true));
    signature.outputs[0].labels = folder.labels;
  }
  return HubModel{.signature = std::move(signature),
                  .front_end = std::move(front),
                  .network = std::move(network),
                  .description = std::move(description)};
}

}  // namespace tensord::formats::hub
