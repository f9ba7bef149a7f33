// Reads a hub folder's tokenizer.

#ifndef TENSORD_SERVER_FORMATS_HUB_TOKENIZER_FILE_H_
#define TENSORD_SERVER_FORMATS_HUB_TOKENIZER_FILE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/formats/hub/named_tokens.h"
#include "server/formats/hub/settings.h"
#include "server/media/text/tokenizer.h"

namespace tensord::formats::hub {

// From tokenizer.json, or else vocab.txt.
// With `lowercase`, text is made so before anything else. What the file says of
// padding and truncation is for its last user, and has no effect.
absl::StatusOr<media::Tokenizer> ReadTokenizer(
    const std::filesystem::path& folder, const NamedTokens& named,
    bool lowercase);

// The same for the contents of tokenizer.json.
absl::StatusOr<media::Tokenizer> MakeTokenizer(const Settings& file,
                                               const NamedTokens& named,
                                               bool lowercase);

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_TOKENIZER_FILE_H_
