#include "server/media/text/pre_tokenizers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/media/text/unicode.h"

namespace tensord::media {
namespace {

constexpr std::string_view kByteLevelWord =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Printable bytes stand for themselves, and the others follow U+00FF in order.
constexpr std::array<char32_t, 256> kByteCharacters = [] {
  std::array<char32_t, 256> characters = {};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable =
        (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = printable ? byte : spare++;
  }
  return characters;
}();

void AddWord(std::string_view word, Words& words) {
  if (!word.empty()) words.emplace_back(word);
}

absl::Status SplitText(std::string_view text, const Pattern& pattern,
                       Delimiter delimiter, bool invert, Words& words) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Pattern::Match> matches,
                        pattern.FindAll(text));
  std::optional<bool> last_delimits;
  const auto add = [&](size_t begin, size_t end, bool delimits) {
    if (begin == end || (delimits && delimiter == Delimiter::kRemoved)) return;
    const Delimiter merging =
        delimits ? Delimiter::kMergedWithPrevious : Delimiter::kMergedWithNext;
    if (delimiter != merging || last_delimits != !delimits)
      words.emplace_back();
    words.back() += text.substr(begin, end - begin);
    last_delimits = delimits;
  };
  size_t done = 0;
  for (const auto& [begin, end] : matches) {
    add(done, begin, invert);
    add(begin, end, !invert);
    done = end;
  }
  add(done, text.size(), invert);
  return absl::OkStatus();
}

}  // namespace

PreTokenizer SplitAtWhitespace(bool punctuation) {
  return [punctuation](std::string_view text, bool, Words& words) {
    size_t start = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const size_t begin = text.size() - rest.size();
      const char32_t c = TakeCharacter(rest);
      const bool is_space = IsWhitespace(c);
      if (!is_space && !(punctuation && IsPunctuation(c))) continue;
      AddWord(text.substr(start, begin - start), words);
      start = text.size() - rest.size();
      if (!is_space) AddWord(text.substr(begin, start - begin), words);
    }
    AddWord(text.substr(start), words);
    return absl::OkStatus();
  };
}

PreTokenizer SplitAt(Pattern pattern, Delimiter delimiter, bool invert) {
  return [pattern = std::move(pattern), delimiter, invert](
             std::string_view text, bool, Words& words) {
    return SplitText(text, pattern, delimiter, invert, words);
  };
}

PreTokenizer Metaspace(std::string mark, PrependMark prepend, bool split) {
  return [mark = std::move(mark), prepend, split](std::string_view text,
                                                  bool is_first, Words& words) {
    std::string marked = absl::StrReplaceAll(text, {{" ", mark}});
    if ((prepend == PrependMark::kAlways ||
         (prepend == PrependMark::kFirst && is_first)) &&
        !marked.starts_with(mark)) {
      marked.insert(0, mark);
    }
    for (std::string_view rest = marked; !rest.empty();) {
      const size_t end =
          std::min(split ? rest.find(mark, 1) : rest.size(), rest.size());
      AddWord(rest.substr(0, end), words);
      rest.remove_prefix(end);
    }
    return absl::OkStatus();
  };
}

PreTokenizer ByteLevel(bool prepend_space, bool split) {
  return [=, pattern = *Pattern::Regex(kByteLevelWord)](
             std::string_view text, bool, Words& words) -> absl::Status {
    const std::string spaced =
        absl::StrCat(prepend_space && !text.starts_with(' ') ? " " : "", text);
    const size_t first = words.size();
    if (split) {
      ABSL_RETURN_IF_ERROR(SplitText(spaced, pattern, Delimiter::kIsolated,
                                     /*invert=*/false, words));
    } else {
      AddWord(spaced, words);
    }
    for (size_t i = first; i < words.size(); ++i) {
      for (const uint8_t byte : std::exchange(words[i], {}))
        AppendCharacter(kByteCharacters[byte], words[i]);
    }
    return absl::OkStatus();
  };
}

}  // namespace tensord::media
