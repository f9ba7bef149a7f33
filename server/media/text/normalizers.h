// The first stage of a tokenizer: text in, text out.

#ifndef TENSORD_SERVER_MEDIA_TEXT_NORMALIZERS_H_
#define TENSORD_SERVER_MEDIA_TEXT_NORMALIZERS_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/media/text/pattern.h"
#include "server/media/text/unicode.h"

namespace tensord::media {

// Thread-safe.
using Normalizer = std::function<absl::StatusOr<std::string>(std::string_view)>;

inline constexpr size_t kMaxNormalizedBytes = 8 << 20;

// Drops control characters, and makes all whitespace a space.
Normalizer CleanText();
Normalizer SpaceIdeographs();
Normalizer Lowercase();
Normalizer Normalize(NormalForm form);
Normalizer Drop(bool (*unwanted)(char32_t));
Normalizer Strip(bool left, bool right);
Normalizer Prepend(std::string prefix);
Normalizer Replace(Pattern pattern, std::string replacement);

// SentencePiece's compiled table of replacements.
absl::StatusOr<Normalizer> Precompiled(std::string_view table);

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_NORMALIZERS_H_
