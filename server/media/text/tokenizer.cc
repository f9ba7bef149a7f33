#include "server/media/text/tokenizer.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "server/media/text/unicode.h"

namespace tensord::media {
namespace {

constexpr size_t kUsualTokenBytes = 8;
// Enough for what is left of an added token that a prefix cuts in two.
constexpr int64_t kSpareTokens = 32;

Encoding Fill(const std::vector<Slot>& slots, const TokenIds& first,
              const TokenIds& second) {
  Encoding encoding;
  for (const Slot& slot : slots) {
    if (slot.id >= 0) {
      encoding.ids.push_back(slot.id);
    } else {
      const TokenIds& text = slot.id == Slot::kFirstText ? first : second;
      encoding.ids.insert(encoding.ids.end(), text.begin(), text.end());
    }
    encoding.types.resize(encoding.ids.size(), slot.type);
  }
  return encoding;
}

void CutTo(int64_t count, TokenIds& ids) {
  ids.resize(std::min(count, std::ssize(ids)));
}

}  // namespace

absl::StatusOr<Tokenizer> Tokenizer::Create(Stages stages) {
  const auto has = [](const std::vector<Slot>& slots, TokenId text) {
    return std::ranges::count(slots, text, &Slot::id);
  };
  if (has(stages.single, Slot::kFirstText) != 1 ||
      has(stages.single, Slot::kSecondText) != 0 ||
      has(stages.pair, Slot::kFirstText) != 1 ||
      has(stages.pair, Slot::kSecondText) != 1) {
    return Invalid(
        "post_processor: a template must hold each of its texts once");
  }
  Tokenizer tokenizer(std::move(stages));
  std::vector<AddedToken> raw, normalized;
  for (AddedToken& token : std::exchange(tokenizer.stages_.added, {})) {
    if (token.normalized) {
      ABSL_ASSIGN_OR_RETURN(token.content, tokenizer.Normalized(token.content));
    }
    (token.normalized ? normalized : raw).push_back(std::move(token));
  }
  tokenizer.raw_added_ = AddedTokens(std::move(raw));
  tokenizer.normalized_added_ = AddedTokens(std::move(normalized));
  return tokenizer;
}

absl::StatusOr<Encoding> Tokenizer::Encode(std::string_view text,
                                           int64_t limit) const {
  const int64_t room = limit - special_tokens(/*pair=*/false);
  ABSL_ASSIGN_OR_RETURN(TokenIds ids, AtLeast(text, room + 1));
  const bool truncated = std::ssize(ids) > room || text.size() > kMaxTextBytes;
  CutTo(room, ids);
  Encoding encoding = Fill(stages_.single, ids, {});
  encoding.truncated = truncated;
  return encoding;
}

// Which text is the longer decides where an odd token goes. That takes all of
// both only if the first is too long by itself, and queries seldom are.
absl::StatusOr<FirstText> Tokenizer::BeginPairs(std::string_view text,
                                                int64_t limit) const {
  const int64_t room = limit - special_tokens(/*pair=*/true);
  ABSL_ASSIGN_OR_RETURN(TokenIds ids, AtLeast(text, room + 1));
  if (std::ssize(ids) > room) {
    ABSL_ASSIGN_OR_RETURN(ids, AtLeast(text, kMaxNormalizedBytes));
  }
  const int64_t length = std::ssize(ids);
  CutTo(room, ids);
  return FirstText{room, std::move(ids), length, text.size() <= kMaxTextBytes};
}

absl::StatusOr<Encoding> Tokenizer::EncodePair(
    const FirstText& first, std::string_view second,
    std::optional<int64_t> second_limit) const {
  const int64_t room = first.room;
  TokenIds a = first.ids;
  ABSL_ASSIGN_OR_RETURN(TokenIds b,
                        AtLeast(second, std::max(room, first.length) + 1));
  if (second_limit) CutTo(*second_limit, b);
  const bool truncated = first.length + std::ssize(b) > room ||
                         !first.is_whole || second.size() > kMaxTextBytes;
  const bool first_is_shorter = first.length <= std::ssize(b);
  TokenIds& shorter = first_is_shorter ? a : b;
  TokenIds& longer = first_is_shorter ? b : a;
  CutTo(room / 2, shorter);
  CutTo(room - std::ssize(shorter), longer);
  Encoding encoding = Fill(stages_.pair, a, b);
  encoding.truncated = truncated;
  return encoding;
}

// Tokenizes ever longer prefixes. Only the last two words of one can differ
// from those of the whole text.
absl::StatusOr<TokenIds> Tokenizer::AtLeast(std::string_view text,
                                            int64_t count) const {
  for (size_t bytes = (count + kSpareTokens) * kUsualTokenBytes;; bytes *= 2) {
    size_t end = std::min({bytes, text.size(), kMaxTextBytes});
    while (end > 0 && end < text.size() && IsContinuation(text[end])) --end;
    ABSL_ASSIGN_OR_RETURN(Tokens tokens, Tokenize(text.substr(0, end)));
    if (bytes >= std::min(text.size(), kMaxTextBytes))
      return std::move(tokens.ids);
    const std::vector<size_t>& starts = tokens.word_starts;
    if (starts.size() > 2 && std::cmp_greater_equal(starts[starts.size() - 2],
                                                    count + kSpareTokens)) {
      tokens.ids.resize(count);
      return std::move(tokens.ids);
    }
  }
}

absl::StatusOr<Tokenizer::Tokens> Tokenizer::Tokenize(
    std::string_view text) const {
  Tokens tokens;
  const auto add = [&](const AddedToken& token) {
    tokens.word_starts.push_back(tokens.ids.size());
    tokens.ids.push_back(token.id);
  };
  // If its first character is normalized away, no word is at the very start.
  std::string_view rest = text;
  if (!rest.empty()) TakeCharacter(rest);
  ABSL_ASSIGN_OR_RETURN(const std::string start,
                        Normalized(text.substr(0, text.size() - rest.size())));
  for (const AddedTokens::Part& raw : raw_added_.Split(text)) {
    if (raw.token != nullptr) {
      add(*raw.token);
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const std::string normalized, Normalized(raw.text));
    for (const AddedTokens::Part& part : normalized_added_.Split(normalized)) {
      if (part.token != nullptr) {
        add(*part.token);
      } else {
        ABSL_RETURN_IF_ERROR(AppendWords(
            part.text, /*is_first=*/tokens.ids.empty() && !start.empty(),
            tokens));
      }
    }
  }
  return tokens;
}

absl::StatusOr<std::string> Tokenizer::Normalized(std::string_view text) const {
  std::string normalized(text);
  for (const Normalizer& normalize : stages_.normalizers) {
    ABSL_ASSIGN_OR_RETURN(normalized, normalize(normalized));
    ABSL_RETURN_IF_ERROR(
        CheckLimit("normalized bytes", normalized.size(), kMaxNormalizedBytes));
  }
  return normalized;
}

absl::Status Tokenizer::AppendWords(std::string_view text, bool is_first,
                                    Tokens& tokens) const {
  Words words = {std::string(text)};
  for (const PreTokenizer& split : stages_.pre_tokenizers) {
    Words finer;
    for (const std::string& word : words) {
      ABSL_RETURN_IF_ERROR(split(word, is_first && finer.empty(), finer));
    }
    words = std::move(finer);
  }
  for (const std::string& word : words) {
    tokens.word_starts.push_back(tokens.ids.size());
    stages_.subwords(word, tokens.ids);
  }
  return absl::OkStatus();
}

}  // namespace tensord::media
