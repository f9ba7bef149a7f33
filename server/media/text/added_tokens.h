// Tokens such as "[MASK]", which are found in the text before it is split.

#ifndef TENSORD_SERVER_MEDIA_TEXT_ADDED_TOKENS_H_
#define TENSORD_SERVER_MEDIA_TEXT_ADDED_TOKENS_H_

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "server/media/text/subwords.h"

namespace tensord::media {

struct AddedToken {
  std::string content;
  TokenId id = 0;
  bool single_word = false;  // It does not match inside a word.
  bool strips_left = false;  // It takes the whitespace beside it along.
  bool strips_right = false;
  bool normalized = false;  // It is looked for after normalization.
};

// Immutable and thread-safe.
class AddedTokens {
 public:
  struct Part {
    std::string_view text;
    const AddedToken* token;  // Null for ordinary text.
  };

  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens);

  // The leftmost match wins, and then the longest. No part is empty.
  std::vector<Part> Split(std::string_view text) const;

 private:
  std::array<std::vector<AddedToken>, 256>
      by_first_byte_;  // The longest first.
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_ADDED_TOKENS_H_
