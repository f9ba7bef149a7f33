// The tokens that the files beside a tokenizer's add to it, or give a role.

#ifndef TENSORD_SERVER_FORMATS_HUB_NAMED_TOKENS_H_
#define TENSORD_SERVER_FORMATS_HUB_NAMED_TOKENS_H_

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/formats/hub/settings.h"
#include "server/media/text/added_tokens.h"

namespace tensord::formats::hub {

inline media::TokenId IdOf(const Settings& id) {
  return static_cast<media::TokenId>(
      id.Integer(0, std::numeric_limits<media::TokenId>::max()));
}

media::AddedToken ReadAddedToken(const Settings& token, media::TokenId id);

struct NamedTokens {
  using Find =
      absl::FunctionRef<std::optional<media::TokenId>(const std::string&)>;

  static absl::StatusOr<NamedTokens> Read(const std::filesystem::path& folder);

  // The text of "cls_token" or its like.
  std::string Role(std::string_view key, std::string_view otherwise = "") const;

  // Adds those that `tokens` lacks, and notes an error for one that has no id.
  // `find` looks in the vocabulary.
  void AddTo(std::vector<media::AddedToken>& tokens, Find find) const;

  absl::Status status() const;

  Settings config;   // tokenizer_config.json.
  Settings special;  // special_tokens_map.json.
  Settings added;    // added_tokens.json.
};

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_NAMED_TOKENS_H_
