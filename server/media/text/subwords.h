// The third stage of a tokenizer: a word in, the ids of its pieces out.

#ifndef TENSORD_SERVER_MEDIA_TEXT_SUBWORDS_H_
#define TENSORD_SERVER_MEDIA_TEXT_SUBWORDS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace tensord::media {

using TokenId = int32_t;
using TokenIds = std::vector<TokenId>;
using Vocabulary = absl::flat_hash_map<std::string, TokenId>;

// Appends to the ids, in a time that is about linear in the word. Thread-safe.
using Subwords = std::function<void(std::string_view, TokenIds&)>;

// The longest piece first. Each but the first is looked up after `prefix`. A
// word that is too long, or has a part without a piece, is unknown as a whole.
struct WordPieceModel {
  Vocabulary vocabulary;
  TokenId unknown = 0;
  std::string prefix = "##";
  int64_t max_characters = 100;
};
Subwords WordPiece(WordPieceModel model);

// The pieces with the highest sum of scores.
struct UnigramModel {
  Vocabulary vocabulary;
  std::vector<double> scores;  // By id.
  TokenId unknown = 0;
  bool byte_fallback = false;  // What is unknown is spelled as "<0x41>".
};
Subwords Unigram(UnigramModel model);

// Starts from characters, and joins the pair that is first in `merges` until
// none is left.
struct BpeModel {
  Vocabulary vocabulary;
  std::vector<std::pair<std::string, std::string>> merges;
  std::optional<TokenId> unknown;  // Without it, such characters are dropped.
  bool fuse_unknown = false;
  bool byte_fallback = false;
  bool whole_words = false;  // A word in the vocabulary needs no merges.
};
absl::StatusOr<Subwords> BytePairs(BpeModel model);

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_SUBWORDS_H_
