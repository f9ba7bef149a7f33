#include "server/formats/hub/named_tokens.h"

#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"

namespace tensord::formats::hub {
namespace {

std::string ContentOf(const Settings& token) {
  return token.is_text() ? token.Text() : token["content"].Text("");
}

// transformers reads the two older files only if the config does not list the
// tokens.
bool IsOld(const Settings& config) {
  return config["added_tokens_decoder"].is_null();
}

}  // namespace

media::AddedToken ReadAddedToken(const Settings& token, media::TokenId id) {
  return {token["content"].Text(),
          id,
          token["single_word"].Flag(false),
          token["lstrip"].Flag(false),
          token["rstrip"].Flag(false),
          token["normalized"].Flag(!token["special"].Flag(false))};
}

absl::StatusOr<NamedTokens> NamedTokens::Read(
    const std::filesystem::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const Settings config,
                        Settings::Read(folder, "tokenizer_config.json"));
  const auto older = [&](const std::string& name) {
    return IsOld(config) ? Settings::Read(folder, name)
                         : Settings::Parse("null", name);
  };
  ABSL_ASSIGN_OR_RETURN(const Settings special,
                        older("special_tokens_map.json"));
  ABSL_ASSIGN_OR_RETURN(const Settings added, older("added_tokens.json"));
  return NamedTokens{config, special, added};
}

std::string NamedTokens::Role(std::string_view key,
                              std::string_view otherwise) const {
  const std::string content = ContentOf(special[key].Or(config[key]));
  return content.empty() ? std::string(otherwise) : content;
}

void NamedTokens::AddTo(std::vector<media::AddedToken>& tokens,
                        Find find) const {
  std::set<std::string> known = {""};
  for (const media::AddedToken& token : tokens) known.insert(token.content);
  for (const auto& [key, token] : config["added_tokens_decoder"].Entries()) {
    media::TokenId id = 0;
    if (!absl::SimpleAtoi(key, &id) || id < 0)
      token.Reject("under a token's id");
    if (known.insert(ContentOf(token)).second)
      tokens.push_back(ReadAddedToken(token, id));
  }

  std::vector<Settings> specials;
  for (const char* key : {"bos_token", "cls_token", "eos_token", "mask_token",
                          "pad_token", "sep_token", "unk_token"}) {
    specials.push_back(special[key].Or(config[key]));
  }
  for (const Settings& file : {config, special}) {
    for (const Settings& list :
         {file["additional_special_tokens"], file["extra_special_tokens"]}) {
      if (!list.is_list()) continue;
      for (const Settings& token : list.Items()) specials.push_back(token);
    }
  }
  for (const Settings& token : specials) {
    const std::string content = ContentOf(token);
    if (!known.insert(content).second) continue;
    const std::optional<media::TokenId> id =
        added[content].is_null() ? find(content) : IdOf(added[content]);
    if (!id) token.Reject("in the vocabulary");
    tokens.push_back({content, id.value_or(0)});
  }
  for (const auto& [content, id] : added.Entries()) {
    if (known.insert(content).second)
      tokens.push_back(
          {.content = content, .id = IdOf(id), .normalized = true});
  }
}

absl::Status NamedTokens::status() const {
  absl::Status first = config.status();
  first.Update(special.status());
  first.Update(added.status());
  return first;
}

}  // namespace tensord::formats::hub
