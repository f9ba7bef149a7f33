#include "server/media/text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/quote.h"
#include "base/status.h"

namespace tensord::media {
namespace {

std::string RegexError(int code) {
  std::array<PCRE2_UCHAR, 256> message = {};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Literal(std::string_view text) {
  if (text.empty()) return Invalid("the pattern is empty");
  return Compile(text, PCRE2_LITERAL);
}

absl::StatusOr<Pattern> Pattern::Regex(std::string_view expression) {
  // PCRE2 alone takes U+180E for a space.
  return Compile(
      absl::StrReplaceAll(expression, {{R"(\\)", R"(\\)"},
                                       {R"(\s)", R"(\p{White_Space})"},
                                       {R"(\S)", R"(\P{White_Space})"}}),
      PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C);
}

absl::StatusOr<Pattern> Pattern::Compile(std::string_view source,
                                         uint32_t options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(
      reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
      options | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &error, &offset, nullptr);
  if (code == nullptr) return Invalid(Quote(source), ": ", RegexError(error));
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  Pattern pattern;
  pattern.code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  return pattern;
}

absl::StatusOr<std::vector<Pattern::Match>> Pattern::FindAll(
    std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<Match> matches;
  for (size_t start = 0; start < text.size(); start = matches.back().end) {
    const int found =
        pcre2_match(static_cast<pcre2_code*>(code_.get()),
                    reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                    start, PCRE2_NOTEMPTY, data.get(), nullptr);
    if (found == PCRE2_ERROR_NOMATCH) break;
    if (found < 0)
      return absl::ResourceExhaustedError("the tokenizer's pattern: " +
                                          RegexError(found));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    matches.push_back({bounds[0], bounds[1]});
  }
  return matches;
}

}  // namespace tensord::media
