#include "server/formats/hub/tokenizer_file.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/common/text_file.h"
#include "server/media/text/unicode.h"

namespace tensord::formats::hub {
namespace {

using Stages = media::Tokenizer::Stages;
using media::Slot;
using media::TokenId;

constexpr int kMaxStages = 32;  // Of one kind.
constexpr int64_t kMaxSlots = 64;

// The stages of a Sequence, or the one that there is.
std::vector<Settings> Flatten(const Settings& stage, std::string_view list,
                              int depth = 0) {
  if (stage.is_null()) return {};
  if (stage["type"].Text() != "Sequence") return {stage};
  std::vector<Settings> stages;
  for (const Settings& item : stage[list].Items()) {
    if (depth < kMaxStages)
      std::ranges::move(Flatten(item, list, depth + 1),
                        std::back_inserter(stages));
    if (depth == kMaxStages || stages.size() > kMaxStages) {
      stage.Reject(absl::StrCat("at most ", kMaxStages, " stages"));
      return {};
    }
  }
  return stages;
}

absl::StatusOr<media::Pattern> ReadPattern(const Settings& pattern) {
  return pattern["Regex"].is_null()
             ? media::Pattern::Literal(pattern["String"].Text())
             : media::Pattern::Regex(pattern["Regex"].Text());
}

// transformers lets tokenizer_config.json overrule the normalizer's own
// settings.
void AddBertNormalizer(const Settings& own, const Settings& config,
                       std::vector<media::Normalizer>& out) {
  const bool lowercase =
      config["do_lower_case"].Or(own["lowercase"]).Flag(true);
  if (own["clean_text"].Flag(true)) out.push_back(media::CleanText());
  if (config["tokenize_chinese_chars"]
          .Or(own["handle_chinese_chars"])
          .Flag(true))
    out.push_back(media::SpaceIdeographs());
  if (config["strip_accents"].Or(own["strip_accents"]).Flag(lowercase)) {
    out.push_back(media::Normalize(media::NormalForm::kNfd));
    out.push_back(media::Drop(media::IsNonspacingMark));
  }
  if (lowercase) out.push_back(media::Lowercase());
}

absl::Status AddNormalizer(const Settings& stage, const Settings& config,
                           std::vector<media::Normalizer>& out) {
  using enum media::NormalForm;
  static const std::map<std::string, media::NormalForm> kForms = {
      {"NFC", kNfc}, {"NFD", kNfd}, {"NFKC", kNfkc}, {"NFKD", kNfkd}};
  const std::string type = stage["type"].Text();
  if (type == "BertNormalizer") {
    AddBertNormalizer(stage, config, out);
  } else if (kForms.contains(type)) {
    out.push_back(media::Normalize(kForms.at(type)));
  } else if (type == "Lowercase") {
    out.push_back(media::Lowercase());
  } else if (type == "StripAccents") {
    out.push_back(media::Drop(media::IsMark));
  } else if (type == "Strip") {
    out.push_back(media::Strip(stage["strip_left"].Flag(true),
                               stage["strip_right"].Flag(true)));
  } else if (type == "Prepend") {
    out.push_back(media::Prepend(stage["prepend"].Text()));
  } else if (type == "Replace") {
    ABSL_ASSIGN_OR_RETURN(media::Pattern pattern,
                          ReadPattern(stage["pattern"]));
    out.push_back(media::Replace(std::move(pattern), stage["content"].Text()));
  } else if (type == "Precompiled") {
    std::string table;
    if (!absl::Base64Unescape(stage["precompiled_charsmap"].Text(""), &table))
      stage["precompiled_charsmap"].Reject("base64");
    if (table.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(out.emplace_back(), media::Precompiled(table));
  } else {
    stage["type"].Refuse();
  }
  return absl::OkStatus();
}

template <typename T>
T Choose(const Settings& name, const std::map<std::string, T>& choices,
         T otherwise) {
  if (name.is_null()) return otherwise;
  const auto found = choices.find(name.Text());
  if (found != choices.end()) return found->second;
  name.Refuse();
  return otherwise;
}

absl::StatusOr<media::PreTokenizer> ReadPreTokenizer(
    const Settings& stage, const Settings& prefix_space) {
  using enum media::Delimiter;
  using enum media::PrependMark;
  const std::string type = stage["type"].Text();
  if (type == "ByteLevel")
    return media::ByteLevel(prefix_space.Flag(true),
                            stage["use_regex"].Flag(true));
  if (type == "Metaspace") {
    const std::string mark = stage["replacement"].Text();
    if (mark.empty()) stage["replacement"].Reject("one character");
    const media::PrependMark prepend =
        Choose(stage["prepend_scheme"],
               {{"always", kAlways}, {"first", kFirst}, {"never", kNever}},
               stage["add_prefix_space"].Flag(true) ? kAlways : kNever);
    return media::Metaspace(mark, prepend, stage["split"].Flag(true));
  }
  if (type == "Split") {
    ABSL_ASSIGN_OR_RETURN(media::Pattern pattern,
                          ReadPattern(stage["pattern"]));
    const media::Delimiter delimiter =
        Choose(stage["behavior"],
               {{"Removed", kRemoved},
                {"Isolated", kIsolated},
                {"MergedWithPrevious", kMergedWithPrevious},
                {"MergedWithNext", kMergedWithNext}},
               kRemoved);
    return media::SplitAt(std::move(pattern), delimiter,
                          stage["invert"].Flag(false));
  }
  if (type == "Whitespace") {
    const std::string word =
        R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";
    ABSL_ASSIGN_OR_RETURN(media::Pattern pattern,
                          media::Pattern::Regex("[" + word + "]+|[^" + word +
                                                R"(\p{White_Space}]+)"));
    return media::SplitAt(std::move(pattern), kRemoved, /*invert=*/true);
  }
  if (type == "Digits") {
    ABSL_ASSIGN_OR_RETURN(
        media::Pattern pattern,
        media::Pattern::Regex(
            stage["individual_digits"].Flag(false) ? R"(\p{N})" : R"(\p{N}+)"));
    return media::SplitAt(std::move(pattern), kIsolated, /*invert=*/false);
  }
  if (type != "BertPreTokenizer" && type != "WhitespaceSplit")
    stage["type"].Refuse();
  return media::SplitAtWhitespace(/*punctuation=*/type == "BertPreTokenizer");
}

media::Vocabulary ReadVocabulary(const Settings& vocab) {
  media::Vocabulary vocabulary;
  for (auto& [token, id] : vocab.Entries())
    vocabulary.emplace(std::move(token), IdOf(id));
  return vocabulary;
}

TokenId Lookup(const media::Vocabulary& vocabulary, const Settings& token) {
  const auto found = vocabulary.find(token.Text());
  if (found != vocabulary.end()) return found->second;
  token.Reject("in the vocabulary");
  return 0;
}

media::Subwords ReadUnigram(const Settings& model) {
  media::UnigramModel unigram = {.byte_fallback =
                                     model["byte_fallback"].Flag(false)};
  for (const Settings& entry : model["vocab"].Items()) {
    const std::vector<Settings> pair = entry.Items();
    if (pair.size() != 2) {
      entry.Reject("a piece and its score");
      break;
    }
    unigram.vocabulary[pair[0].Text()] =
        static_cast<TokenId>(unigram.scores.size());
    unigram.scores.push_back(pair[1].Real());
  }
  unigram.unknown = static_cast<TokenId>(
      model["unk_id"].Integer(0, std::ssize(unigram.scores) - 1));
  return model.status().ok() ? media::Unigram(std::move(unigram)) : nullptr;
}

absl::StatusOr<media::Subwords> ReadBytePairs(const Settings& model) {
  for (const char* key :
       {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[key].is_truthy()) model[key].Refuse();
  }
  media::BpeModel bpe = {.vocabulary = ReadVocabulary(model["vocab"]),
                         .fuse_unknown = model["fuse_unk"].Flag(false),
                         .byte_fallback = model["byte_fallback"].Flag(false),
                         .whole_words = model["ignore_merges"].Flag(false)};
  if (!model["unk_token"].is_null())
    bpe.unknown = Lookup(bpe.vocabulary, model["unk_token"]);
  for (const Settings& merge : model["merges"].Items()) {
    if (merge.is_text()) {
      bpe.merges.emplace_back(absl::StrSplit(merge.Text(), ' '));
    } else if (const std::vector<Settings> pair = merge.Items();
               pair.size() == 2) {
      bpe.merges.emplace_back(pair[0].Text(), pair[1].Text());
    } else {
      merge.Reject("two tokens");
    }
  }
  return media::BytePairs(std::move(bpe));
}

absl::StatusOr<media::Subwords> ReadSubwords(const Settings& model) {
  // Old files do not say.
  std::string type = model["vocab"].is_list() ? "Unigram" : "WordPiece";
  type = model["type"].Text(model["merges"].is_null() ? type : "BPE");
  if (type == "Unigram") return ReadUnigram(model);
  if (type == "BPE") return ReadBytePairs(model);
  if (type != "WordPiece") model["type"].Refuse();
  media::WordPieceModel pieces = {
      .vocabulary = ReadVocabulary(model["vocab"]),
      .prefix = model["continuing_subword_prefix"].Text("##"),
      .max_characters =
          model["max_input_chars_per_word"].Integer(1, 1 << 20, 100)};
  pieces.unknown = Lookup(pieces.vocabulary, model["unk_token"]);
  return media::WordPiece(std::move(pieces));
}

std::vector<Slot> ReadTemplate(const Settings& slots,
                               const Settings& special_tokens) {
  std::vector<Slot> read;
  for (const Settings& slot : slots.Items()) {
    const Settings piece = slot["Sequence"].Or(slot["SpecialToken"]);
    const auto type = static_cast<int32_t>(piece["type_id"].Integer(0, 255));
    const std::string name = piece["id"].Text();
    if (!slot["Sequence"].is_null()) {
      read.push_back(
          {name == "A" ? Slot::kFirstText : Slot::kSecondText, type});
      continue;
    }
    if (special_tokens[name].is_null())
      piece["id"].Reject("among special_tokens");
    for (const Settings& id : special_tokens[name]["ids"].Items())
      read.push_back({IdOf(id), type});
    if (read.size() > kMaxSlots) {
      slots.Reject(absl::StrCat("at most ", kMaxSlots, " tokens"));
      break;
    }
  }
  return read;
}

// RoBERTa doubles the separator, and has one type of token.
void Frame(TokenId first, TokenId separator, bool as_roberta, Stages& stages) {
  const int32_t type = as_roberta ? 0 : 1;
  stages.single = stages.pair = {{first}, {Slot::kFirstText}, {separator}};
  if (as_roberta) stages.pair.push_back({separator});
  stages.pair.insert(stages.pair.end(),
                     {{Slot::kSecondText, type}, {separator, type}});
}

void ReadPostProcessor(const Settings& stage, Stages& stages) {
  const auto id_in = [](const Settings& token) {
    const std::vector<Settings> pair = token.Items();
    if (pair.size() != 2) token.Reject("a token and its id");
    return pair.size() == 2 ? IdOf(pair[1]) : 0;
  };
  const std::string type = stage["type"].Text();
  if (type == "TemplateProcessing") {
    stages.single = ReadTemplate(stage["single"], stage["special_tokens"]);
    stages.pair = ReadTemplate(stage["pair"], stage["special_tokens"]);
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    Frame(id_in(stage["cls"]), id_in(stage["sep"]), type == "RobertaProcessing",
          stages);
  } else if (type != "ByteLevel") {  // That only trims offsets.
    stage["type"].Refuse();
  }
}

// What BERT's and MPNet's tokenizer classes build around a list of pieces.
absl::Status ReadVocabTxt(const std::filesystem::path& folder,
                          const NamedTokens& named, Stages& stages) {
  ABSL_ASSIGN_OR_RETURN(const std::string text,
                        ReadTextFile(folder / "vocab.txt", kMaxSettingsBytes));
  media::WordPieceModel pieces;
  TokenId next = 0;
  for (const std::string& line : SplitLines(text)) {
    pieces.vocabulary[std::string(absl::StripTrailingAsciiWhitespace(line))] =
        next++;
  }
  const Settings& config = named.config;
  named.AddTo(stages.added, [&](const std::string& content) {
    const auto found = pieces.vocabulary.find(content);
    return found == pieces.vocabulary.end() ? std::nullopt
                                            : std::optional(found->second);
  });

  const std::string kind = config["tokenizer_class"].Text("BertTokenizer");
  const bool is_mpnet = kind.starts_with("MPNet");
  if (kind.starts_with("BertJapanese")) config["tokenizer_class"].Refuse();
  if (!config["do_basic_tokenize"].Flag(true))
    config["do_basic_tokenize"].Refuse();
  if (config["never_split"].is_truthy()) config["never_split"].Refuse();
  absl::Status missing;
  const auto special = [&](std::string_view key, std::string_view bert,
                           std::string_view mpnet) {
    const std::string content = named.Role(key, is_mpnet ? mpnet : bert);
    if (const auto added = std::ranges::find(stages.added, content,
                                             &media::AddedToken::content);
        added != stages.added.end())
      return added->id;
    if (const auto found = pieces.vocabulary.find(content);
        found != pieces.vocabulary.end()) {
      stages.added.push_back({content, found->second});
      return found->second;
    }
    missing.Update(Invalid("it lacks the ", key, " ", Quote(content)));
    return 0;
  };
  special("pad_token", "[PAD]", "<pad>");
  special("mask_token", "[MASK]", "<mask>");
  missing = absl::OkStatus();  // Neither is needed.
  pieces.unknown = special("unk_token", "[UNK]", "[UNK]");
  Frame(special("cls_token", "[CLS]", "<s>"),
        special("sep_token", "[SEP]", "</s>"), is_mpnet, stages);
  AddBertNormalizer(config["normalizer"], config, stages.normalizers);
  stages.pre_tokenizers = {media::SplitAtWhitespace(/*punctuation=*/true)};
  stages.subwords = media::WordPiece(std::move(pieces));
  return missing;
}

std::optional<TokenId> FindInVocab(const Settings& vocab,
                                   const std::string& content) {
  if (!vocab.is_list())
    return vocab[content].is_null() ? std::nullopt
                                    : std::optional(IdOf(vocab[content]));
  TokenId id = 0;
  for (const Settings& entry : vocab.Items()) {
    if (const std::vector<Settings> pair = entry.Items();
        !pair.empty() && pair[0].Text() == content)
      return id;
    ++id;
  }
  return std::nullopt;
}

// transformers would build these classes' frames anew, of the config's tokens.
void CheckFrame(const NamedTokens& named, const Stages& stages) {
  const std::string kind = named.config["tokenizer_class"].Text("");
  if (!absl::StrContainsIgnoreCase(kind, "bert") && !kind.starts_with("MPNet"))
    return;
  for (const auto& [key, slot] : {std::pair{"cls_token", stages.single.front()},
                                  {"sep_token", stages.single.back()}}) {
    const auto token = std::ranges::find(stages.added, named.Role(key),
                                         &media::AddedToken::content);
    if (token != stages.added.end() && slot.id >= 0 && token->id != slot.id) {
      named.special[key]
          .Or(named.config[key])
          .Reject("the one in tokenizer.json's post_processor");
    }
  }
}

absl::Status ReadStages(const Settings& file, const NamedTokens& named,
                        Stages& stages) {
  const Settings& config = named.config;
  for (const Settings& token : file["added_tokens"].Items())
    stages.added.push_back(ReadAddedToken(token, IdOf(token["id"])));
  for (const Settings& stage : Flatten(file["normalizer"], "normalizers")) {
    ABSL_RETURN_IF_ERROR(AddNormalizer(stage, config, stages.normalizers));
  }
  for (const Settings& stage :
       Flatten(file["pre_tokenizer"], "pretokenizers")) {
    // The config overrules one that stands alone.
    const Settings own = stage["add_prefix_space"];
    const bool alone = file["pre_tokenizer"]["pretokenizers"].is_null();
    ABSL_ASSIGN_OR_RETURN(
        stages.pre_tokenizers.emplace_back(),
        ReadPreTokenizer(stage,
                         alone ? config["add_prefix_space"].Or(own) : own));
  }
  for (const Settings& stage : Flatten(file["post_processor"], "processors"))
    ReadPostProcessor(stage, stages);
  named.AddTo(stages.added, [&](const std::string& content) {
    return FindInVocab(file["model"]["vocab"], content);
  });
  if (!stages.single.empty()) CheckFrame(named, stages);
  ABSL_ASSIGN_OR_RETURN(stages.subwords, ReadSubwords(file["model"]));
  return absl::OkStatus();
}

absl::StatusOr<media::Tokenizer> Assemble(Stages stages,
                                          const NamedTokens& named,
                                          bool lowercase) {
  const Settings& config = named.config;
  if (config["truncation_side"].Text("right") != "right")
    config["truncation_side"].Refuse();
  if (config["split_special_tokens"].is_truthy())
    config["split_special_tokens"].Refuse();
  ABSL_RETURN_IF_ERROR(named.status());
  if (lowercase)
    stages.normalizers.insert(stages.normalizers.begin(), media::Lowercase());
  return media::Tokenizer::Create(std::move(stages));
}

}  // namespace

absl::StatusOr<media::Tokenizer> ReadTokenizer(
    const std::filesystem::path& folder, const NamedTokens& named,
    bool lowercase) {
  ABSL_ASSIGN_OR_RETURN(const Settings file,
                        Settings::Read(folder, "tokenizer.json"));
  if (!file.is_null()) return MakeTokenizer(file, named, lowercase);
  Stages stages;
  ABSL_RETURN_IF_ERROR(ReadVocabTxt(folder, named, stages)).SetPrepend()
      << "vocab.txt: ";
  return Assemble(std::move(stages), named, lowercase);
}

absl::StatusOr<media::Tokenizer> MakeTokenizer(const Settings& file,
                                               const NamedTokens& named,
                                               bool lowercase) {
  Stages stages;
  const absl::Status status = ReadStages(file, named, stages);
  ABSL_RETURN_IF_ERROR(file.status());
  ABSL_RETURN_IF_ERROR(status).SetPrepend() << "tokenizer.json: ";
  return Assemble(std::move(stages), named, lowercase);
}

}  // namespace tensord::formats::hub
