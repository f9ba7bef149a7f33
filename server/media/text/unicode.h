// Characters, as Hugging Face's tokenizers see them. Their tables are older
// than utf8proc's, and a network knows only the tokens that it was trained on.

#ifndef TENSORD_SERVER_MEDIA_TEXT_UNICODE_H_
#define TENSORD_SERVER_MEDIA_TEXT_UNICODE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensord::media {

// The error gives the offset of the first byte at fault.
absl::Status CheckUtf8(std::string_view text);

// Removes the first character of `text`, which is not empty. A byte that starts
// none counts as U+FFFD.
char32_t TakeCharacter(std::string_view& text);
void AppendCharacter(char32_t c, std::string& text);

// Removes and returns the first extended grapheme cluster.
std::string_view TakeGrapheme(std::string_view& text);

inline bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

bool IsWhitespace(char32_t c);
bool IsWordCharacter(char32_t c);
bool IsControl(char32_t c);      // Formatting and private use too.
bool IsPunctuation(char32_t c);  // ASCII's symbols too.
bool IsMark(char32_t c);
bool IsNonspacingMark(char32_t c);
bool IsIdeograph(char32_t c);

std::string_view StripLeadingWhitespace(std::string_view text);
std::string_view StripTrailingWhitespace(std::string_view text);

std::string ToLowercase(std::string_view text);

enum class NormalForm { kNfd, kNfkd, kNfc, kNfkc };
std::string ToNormalForm(std::string_view text, NormalForm form);

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_UNICODE_H_
