#include "server/media/text/normalizers.h"

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace tensord::media {
namespace {

template <typename Append>
Normalizer EachCharacter(Append append) {
  return [append](std::string_view text) {
    std::string out;
    out.reserve(text.size());
    while (!text.empty()) append(TakeCharacter(text), out);
    return out;
  };
}

// The trie's size in bytes, a double-array trie of 32-bit units, and then the
// strings that its leaves point at, each ended by a zero.
class Replacements {
 public:
  static absl::StatusOr<Replacements> Parse(std::string_view table) {
    uint32_t bytes = 0;
    if (table.size() >= sizeof(bytes))
      std::memcpy(&bytes, table.data(), sizeof(bytes));
    if (bytes < sizeof(uint32_t) || bytes > table.size() - sizeof(bytes))
      return Invalid("its table is cut short");
    Replacements parsed;
    parsed.units_.resize(bytes / sizeof(uint32_t));
    std::memcpy(parsed.units_.data(), table.data() + sizeof(bytes),
                parsed.units_.size() * sizeof(uint32_t));
    parsed.strings_ = table.substr(sizeof(bytes) + bytes);
    return parsed;
  }

  // That of the shortest prefix of `key` which has one.
  std::optional<std::string_view> Find(std::string_view key) const {
    uint32_t node = Offset(Unit(0));
    for (const uint8_t byte : key) {
      const uint32_t unit = Unit(node ^ byte);
      if (byte == 0 || (unit & (kLeaf | 0xFF)) != byte) break;
      node ^= byte ^ Offset(unit);
      const uint32_t start = Unit(node) & ~kLeaf;
      if ((unit & kHasLeaf) != 0 && start < strings_.size())
        return strings_.c_str() + start;
    }
    return std::nullopt;
  }

 private:
  static constexpr uint32_t kLeaf = 1U << 31;
  static constexpr uint32_t kHasLeaf = 1 << 8;
  static constexpr uint32_t kFarOffset = 1 << 9;

  static uint32_t Offset(uint32_t unit) {
    return unit >> 10 << ((unit & kFarOffset) != 0 ? 8 : 0);
  }
  uint32_t Unit(uint32_t index) const {
    return index < units_.size() ? units_[index] : kLeaf;
  }

  std::vector<uint32_t> units_;
  std::string strings_;
};

// A short grapheme is replaced as a whole, even if only its start is in the
// table. SentencePiece would keep the rest; the networks' tokenizers do not.
absl::StatusOr<std::string> ReplaceGraphemes(const Replacements& table,
                                             std::string_view text) {
  constexpr size_t kShortGrapheme = 5;
  std::string out;
  while (!text.empty()) {
    std::string_view grapheme = TakeGrapheme(text);
    if (const auto whole = grapheme.size() <= kShortGrapheme
                               ? table.Find(grapheme)
                               : std::nullopt) {
      out += *whole;
      grapheme = {};
    }
    while (!grapheme.empty() && out.size() <= kMaxNormalizedBytes) {
      std::string_view character = grapheme;
      TakeCharacter(grapheme);
      character.remove_suffix(grapheme.size());
      out += table.Find(character).value_or(character);
    }
    ABSL_RETURN_IF_ERROR(
        CheckLimit("normalized bytes", out.size(), kMaxNormalizedBytes));
  }
  return out;
}

}  // namespace

Normalizer CleanText() {
  return EachCharacter([](char32_t c, std::string& out) {
    const bool is_line_space = c == '\t' || c == '\n' || c == '\r';
    if (!is_line_space && (c == 0xFFFD || IsControl(c))) return;
    AppendCharacter(IsWhitespace(c) ? ' ' : c, out);
  });
}

Normalizer SpaceIdeographs() {
  return EachCharacter([](char32_t c, std::string& out) {
    const bool spaced = IsIdeograph(c);
    if (spaced) out += ' ';
    AppendCharacter(c, out);
    if (spaced) out += ' ';
  });
}

Normalizer Lowercase() { return ToLowercase; }

Normalizer Normalize(NormalForm form) {
  return [form](std::string_view text) { return ToNormalForm(text, form); };
}

Normalizer Drop(bool (*unwanted)(char32_t)) {
  return EachCharacter([unwanted](char32_t c, std::string& out) {
    if (!unwanted(c)) AppendCharacter(c, out);
  });
}

Normalizer Strip(bool left, bool right) {
  return [left, right](std::string_view text) {
    if (left) text = StripLeadingWhitespace(text);
    return std::string(right ? StripTrailingWhitespace(text) : text);
  };
}

Normalizer Prepend(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text) {
    return text.empty() ? "" : absl::StrCat(prefix, text);
  };
}

Normalizer Replace(Pattern pattern, std::string replacement) {
  return [pattern = std::move(pattern), replacement = std::move(replacement)](
             std::string_view text) -> absl::StatusOr<std::string> {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Pattern::Match> matches,
                          pattern.FindAll(text));
    ABSL_RETURN_IF_ERROR(CheckLimit("normalized bytes",
                                    matches.size() * replacement.size(),
                                    kMaxNormalizedBytes));
    std::string out;
    size_t done = 0;
    for (const auto& [begin, end] : matches) {
      absl::StrAppend(&out, text.substr(done, begin - done), replacement);
      done = end;
    }
    return out.append(text.substr(done));
  };
}

absl::StatusOr<Normalizer> Precompiled(std::string_view table) {
  ABSL_ASSIGN_OR_RETURN(Replacements parsed, Replacements::Parse(table));
  return [parsed = std::move(parsed)](std::string_view text) {
    return ReplaceGraphemes(parsed, text);
  };
}

}  // namespace tensord::media
