#include "server/media/text/added_tokens.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "server/media/text/unicode.h"

namespace tensord::media {
namespace {

bool TouchesWord(std::string_view text, size_t begin, size_t end) {
  std::string_view after = text.substr(end);
  if (!after.empty() && IsWordCharacter(TakeCharacter(after))) return true;
  if (begin == 0) return false;
  do {
    --begin;
  } while (begin > 0 && IsContinuation(text[begin]));
  std::string_view before = text.substr(begin);
  return IsWordCharacter(TakeCharacter(before));
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) {
  std::ranges::stable_sort(tokens, std::greater(), [](const AddedToken& token) {
    return token.content.size();
  });
  for (AddedToken& token : tokens) {
    if (!token.content.empty())
      by_first_byte_[static_cast<uint8_t>(token.content[0])].push_back(
          std::move(token));
  }
}

std::vector<AddedTokens::Part> AddedTokens::Split(std::string_view text) const {
  std::vector<Part> parts;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const std::vector<AddedToken>& candidates =
        by_first_byte_[static_cast<uint8_t>(text[at])];
    const auto token =
        std::ranges::find_if(candidates, [&](const AddedToken& candidate) {
          return text.substr(at).starts_with(candidate.content);
        });
    const size_t begin = std::exchange(
        at, at + (token == candidates.end() ? 1 : token->content.size()));
    if (token == candidates.end() ||
        (token->single_word && TouchesWord(text, begin, at)))
      continue;

    std::string_view before = text.substr(done, begin - done);
    if (token->strips_left) before = StripTrailingWhitespace(before);
    if (!before.empty()) parts.push_back({before, nullptr});
    parts.push_back({token->content, &*token});
    if (token->strips_right)
      at = text.size() - StripLeadingWhitespace(text.substr(at)).size();
    done = at;
  }
  if (done < text.size()) parts.push_back({text.substr(done), nullptr});
  return parts;
}

}  // namespace tensord::media
