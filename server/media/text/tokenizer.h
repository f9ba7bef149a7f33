// Text in, token ids out, as Hugging Face's tokenizers give them.

#ifndef TENSORD_SERVER_MEDIA_TEXT_TOKENIZER_H_
#define TENSORD_SERVER_MEDIA_TEXT_TOKENIZER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/media/text/added_tokens.h"
#include "server/media/text/normalizers.h"
#include "server/media/text/pre_tokenizers.h"
#include "server/media/text/subwords.h"

namespace tensord::media {

// No more of a text is ever read.
inline constexpr size_t kMaxTextBytes = 256 << 10;

// One place in a network's input: a special token, or a whole text.
struct Slot {
  static constexpr TokenId kFirstText = -1;
  static constexpr TokenId kSecondText = -2;

  TokenId id;
  int32_t type = 0;
};

struct Encoding {
  TokenIds ids;
  std::vector<int32_t> types;
  bool truncated = false;
};

struct FirstText {
  int64_t room;    // For both texts.
  TokenIds ids;    // At most so many.
  int64_t length;  // Before they were cut.
  bool is_whole;   // All of it was read.
};

// Immutable and thread-safe.
class Tokenizer {
 public:
  struct Stages {
    std::vector<AddedToken> added;
    std::vector<Normalizer> normalizers;
    std::vector<PreTokenizer> pre_tokenizers;
    Subwords subwords;
    std::vector<Slot> single = {{Slot::kFirstText}};
    std::vector<Slot> pair = {{Slot::kFirstText}, {Slot::kSecondText, 1}};
  };

  static absl::StatusOr<Tokenizer> Create(Stages stages);

  // Both give at most `limit` tokens, which is more than the special ones, and
  // read little more of the text than that takes. Of a pair, the longer text is
  // cut first, after the second has been cut to `second_limit`.
  absl::StatusOr<Encoding> Encode(std::string_view text, int64_t limit) const;
  absl::StatusOr<Encoding> EncodePair(
      const FirstText& first, std::string_view second,
      std::optional<int64_t> second_limit) const;

  // The first text of any number of pairs of at most `limit` tokens.
  absl::StatusOr<FirstText> BeginPairs(std::string_view text,
                                       int64_t limit) const;

  int64_t special_tokens(bool pair) const {
    return pair ? std::ssize(stages_.pair) - 2 : std::ssize(stages_.single) - 1;
  }
  bool ends_with_special_token() const { return stages_.single.back().id >= 0; }

 private:
  struct Tokens {
    TokenIds ids;
    std::vector<size_t> word_starts;
  };

  explicit Tokenizer(Stages stages) : stages_(std::move(stages)) {}

  absl::StatusOr<TokenIds> AtLeast(std::string_view text, int64_t count) const;
  absl::StatusOr<Tokens> Tokenize(std::string_view text) const;
  absl::StatusOr<std::string> Normalized(std::string_view text) const;
  absl::Status AppendWords(std::string_view text, bool is_first,
                           Tokens& tokens) const;

  Stages stages_;
  AddedTokens raw_added_;
  AddedTokens normalized_added_;
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_TOKENIZER_H_
