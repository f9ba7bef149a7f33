// The second stage of a tokenizer: text in, words out. No token spans two
// words.

#ifndef TENSORD_SERVER_MEDIA_TEXT_PRE_TOKENIZERS_H_
#define TENSORD_SERVER_MEDIA_TEXT_PRE_TOKENIZERS_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/media/text/pattern.h"

namespace tensord::media {

using Words = std::vector<std::string>;

// Appends to the words, none of them empty. The flag says that the text is at
// the very start. Thread-safe.
using PreTokenizer =
    std::function<absl::Status(std::string_view, bool, Words&)>;

// If `punctuation`, each such character is a word too, as BERT has it.
PreTokenizer SplitAtWhitespace(bool punctuation);

enum class Delimiter {
  kRemoved,
  kIsolated,
  kMergedWithPrevious,
  kMergedWithNext
};
// The delimiters are the matches, or if `invert`, what lies between them.
PreTokenizer SplitAt(Pattern pattern, Delimiter delimiter, bool invert);

// SentencePiece's: a space becomes `mark`, which starts a word if `split`.
enum class PrependMark { kAlways, kFirst, kNever };
PreTokenizer Metaspace(std::string mark, PrependMark prepend, bool split);

// GPT-2's: its rule for words if `split`, and a printable character for each
// byte.
PreTokenizer ByteLevel(bool prepend_space, bool split);

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_PRE_TOKENIZERS_H_
