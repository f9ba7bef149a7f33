// Reads a tokenizer.json, and tokenizes the text that follows it after a zero
// byte.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/log/check.h"
#include "server/formats/hub/tokenizer_file.h"
#include "server/media/text/unicode.h"

namespace tensord {
namespace {

using formats::hub::Settings;

void Fuzz(std::string_view bytes) {
  constexpr int64_t kLimit = 200;
  const std::string_view json = bytes.substr(0, bytes.find('\0'));
  const std::string_view text =
      bytes.substr(std::min(json.size() + 1, bytes.size()));
  const auto file = Settings::Parse(json, "tokenizer.json");
  if (!file.ok()) return;
  const auto tokenizer = MakeTokenizer(
      *file, {(*file)["config"], (*file)["special"], (*file)["added"]},
      /*lowercase=*/false);
  if (!tokenizer.ok() || !media::CheckUtf8(text).ok()) return;
  const auto first = tokenizer->BeginPairs(text, kLimit);
  if (!first.ok()) return;
  for (const auto& encoding :
       {tokenizer->Encode(text, kLimit),
        tokenizer->EncodePair(*first, json, std::nullopt)}) {
    if (!encoding.ok()) continue;
    CHECK_LE(std::ssize(encoding->ids), kLimit);
    CHECK_EQ(encoding->ids.size(), encoding->types.size());
  }
}

}  // namespace
}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
