#include "server/serving/access/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

constexpr size_t kMaxFileBytes = 64 << 10;

}  // namespace

Tokens::Digest Tokens::DigestOf(std::string_view token) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(),
         digest.data());
  return digest;
}

absl::Status Tokens::Reload() {
  std::ifstream in(file_, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  text.resize(in.read(text.data(), std::ssize(text)).gcount());
  if (!in.eof() && text.empty()) {
    return absl::ErrnoToStatus(errno, "cannot read it");
  }
  if (text.size() > kMaxFileBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is over the limit of ", kMaxFileBytes, " bytes"));
  }

  std::vector<Digest> digests;
  int number = 0;
  for (std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (!std::ranges::all_of(line, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", number,
                       " is no token: one is printable ASCII without spaces, "
                       "in a file saved as UTF-8"));
    }
    digests.push_back(DigestOf(line));
  }
  if (digests.empty()) return absl::InvalidArgumentError("it holds no token");
  absl::MutexLock lock(mutex_);
  digests_ = std::move(digests);
  return absl::OkStatus();
}

absl::Status Tokens::Check(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "authorization: this server needs a token, in the header "
        "'authorization: Bearer TOKEN'");
  }
  const Digest given = DigestOf(
      absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  bool known = false;
  absl::ReaderMutexLock lock(mutex_);
  for (const Digest& digest : digests_) {
    known |= CRYPTO_memcmp(digest.data(), given.data(), given.size()) == 0;
  }
  return known ? absl::OkStatus()
               : absl::UnauthenticatedError(
                     "authorization: the token is not one of this server's");
}

}  // namespace tensord
