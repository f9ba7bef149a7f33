// The bearer tokens that may call the server.

#ifndef TENSORD_SERVER_SERVING_ACCESS_TOKENS_H_
#define TENSORD_SERVER_SERVING_ACCESS_TOKENS_H_

#include <array>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace tensord {

// Thread-safe. It keeps only digests, and no message shows a token.
class Tokens {
 public:
  // Accepts nobody until the first Reload().
  explicit Tokens(std::filesystem::path file) : file_(std::move(file)) {}

  // Reads one token a line, skipping blank lines and those that start with "#".
  // After an error the previous tokens stay.
  absl::Status Reload();

  // Takes the value of an "authorization" header. How long it takes does not
  // depend on how much of a token is right.
  absl::Status Check(std::string_view authorization) const;

 private:
  using Digest = std::array<unsigned char, 32>;

  static Digest DigestOf(std::string_view token);

  const std::filesystem::path file_;
  mutable absl::Mutex mutex_;
  std::vector<Digest> digests_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_ACCESS_TOKENS_H_
