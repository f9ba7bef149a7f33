#include "server/media/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "server/media/text/unicode_differences.h"
#include "utf8_validity.h"

namespace tensord::media {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

constexpr CharacterRange kIdeographs[] = {
    {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
    {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
    {0x2F800, 0x2FA1F}};

bool IsIn(absl::Span<const CharacterRange> ranges, char32_t c) {
  const auto* range =
      std::ranges::lower_bound(ranges, c, {}, &CharacterRange::last);
  return range != ranges.end() && range->first <= c;
}

bool HasCategory(char32_t c, utf8proc_category_t first,
                 utf8proc_category_t last) {
  const utf8proc_category_t category =
      utf8proc_category(static_cast<int32_t>(c));
  return category >= first && category <= last;
}

int CombiningClass(int32_t c) {
  return IsIn(kNotNormalized, c) ? 0
                                 : utf8proc_get_property(c)->combining_class;
}

std::vector<int32_t> Decompose(std::string_view text, bool compatible) {
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> all;
  while (!text.empty()) {
    const auto c = static_cast<int32_t>(TakeCharacter(text));
    std::array<int32_t, 18> parts = {c};  // U+FDFA has the most.
    const int64_t count =
        IsIn(kNotNormalized, c)
            ? 1
            : utf8proc_decompose_char(c, parts.data(), parts.size(), options,
                                      nullptr);
    all.insert(all.end(), parts.begin(),
               parts.begin() + std::clamp<int64_t>(count, 0, parts.size()));
  }
  // utf8proc's own ordering takes quadratic time for a run of marks.
  for (auto run = all.begin(); run != all.end();) {
    const auto end = std::find_if(
        run, all.end(), [](int32_t c) { return CombiningClass(c) == 0; });
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, CombiningClass);
    run = end == run ? run + 1 : end;
  }
  return all;
}

}  // namespace

absl::Status CheckUtf8(std::string_view text) {
  const size_t valid = utf8_range::SpanStructurallyValid(text);
  if (valid == text.size()) return absl::OkStatus();
  return Invalid("is not UTF-8: byte ", valid, " is 0x",
                 absl::Hex(static_cast<uint8_t>(text[valid]), absl::kZeroPad2));
}

char32_t TakeCharacter(std::string_view& text) {
  int32_t c = static_cast<uint8_t>(text[0]);
  const int64_t length =
      c < 0x80 ? 1
               : utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                  std::ssize(text), &c);
  text.remove_prefix(std::max<int64_t>(length, 1));
  return length > 0 ? c : kReplacement;
}

void AppendCharacter(char32_t c, std::string& text) {
  if (c < 0x80) return text.push_back(static_cast<char>(c));
  std::array<uint8_t, 4> bytes;
  text.append(reinterpret_cast<char*>(bytes.data()),
              utf8proc_encode_char(static_cast<int32_t>(c), bytes.data()));
}

std::string_view TakeGrapheme(std::string_view& text) {
  const std::string_view whole = text;
  int32_t state = 0;
  auto last = static_cast<int32_t>(TakeCharacter(text));
  for (std::string_view ahead = text; !ahead.empty(); text = ahead) {
    const auto next = static_cast<int32_t>(TakeCharacter(ahead));
    if (utf8proc_grapheme_break_stateful(last, next, &state)) break;
    last = next;
  }
  return whole.substr(0, whole.size() - text.size());
}

bool IsWhitespace(char32_t c) {
  if (c < 0x80) return absl::ascii_isspace(c);
  return c == 0x85 ||
         HasCategory(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool IsWordCharacter(char32_t c) {
  return HasCategory(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         HasCategory(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC);
}

bool IsControl(char32_t c) {
  return HasCategory(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) !=
         IsIn(kControlDifferences, c);
}

bool IsPunctuation(char32_t c) {
  if (c < 0x80) return absl::ascii_ispunct(c);
  return HasCategory(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) !=
         IsIn(kPunctuationDifferences, c);
}

bool IsMark(char32_t c) {
  return HasCategory(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) !=
         IsIn(kMarkDifferences, c);
}

bool IsNonspacingMark(char32_t c) {
  return c >= 0x80 &&
         HasCategory(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MN) !=
             IsIn(kNonspacingMarkDifferences, c);
}

bool IsIdeograph(char32_t c) { return IsIn(kIdeographs, c); }

std::string_view StripLeadingWhitespace(std::string_view text) {
  for (std::string_view ahead = text;
       !ahead.empty() && IsWhitespace(TakeCharacter(ahead));)
    text = ahead;
  return text;
}

std::string_view StripTrailingWhitespace(std::string_view text) {
  while (!text.empty()) {
    size_t start = text.size() - 1;
    while (start > 0 && IsContinuation(text[start])) --start;
    std::string_view last = text.substr(start);
    if (!IsWhitespace(TakeCharacter(last))) break;
    text = text.substr(0, start);
  }
  return text;
}

std::string ToLowercase(std::string_view text) {
  constexpr char32_t kDottedI = 0x130;  // The only one that becomes two.
  std::string lower;
  while (!text.empty()) {
    const char32_t c = TakeCharacter(text);
    AppendCharacter(utf8proc_tolower(static_cast<int32_t>(c)), lower);
    if (c == kDottedI) lower += "\u0307";
  }
  return lower;
}

std::string ToNormalForm(std::string_view text, NormalForm form) {
  using enum NormalForm;
  if (std::ranges::all_of(text, absl::ascii_isascii)) return std::string(text);
  std::vector<int32_t> all = Decompose(text, form == kNfkd || form == kNfkc);
  std::string normal;
  // Nothing composes with a character that is left as it is, or across one.
  for (auto run = all.begin(); run != all.end();) {
    const auto end =
        std::max(run + 1, std::find_if(run, all.end(), [](int32_t c) {
                   return IsIn(kNotNormalized, c);
                 }));
    const int64_t count =
        form == kNfd || form == kNfkd
            ? end - run
            : utf8proc_normalize_utf32(&*run, end - run,
                                       static_cast<utf8proc_option_t>(
                                           UTF8PROC_COMPOSE | UTF8PROC_STABLE));
    std::for_each_n(run, count, [&](int32_t c) { AppendCharacter(c, normal); });
    run = end;
  }
  return normal;
}

}  // namespace tensord::media
