// The certificates for TLS and mutual TLS, which rotate without a restart.

#ifndef TENSORD_SERVER_FRONTENDS_COMMON_TLS_H_
#define TENSORD_SERVER_FRONTENDS_COMMON_TLS_H_

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace tensord {

// Paths of PEM files. All are empty for plain text.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If set, clients must show a certificate from it.
};

// Thread-safe, but for one Reload() at a time.
class TlsCredentials {
 public:
  enum class Protocol { kHttp1, kHttp2 };

  TlsCredentials(TlsFiles files, Protocol protocol)
      : files_(std::move(files)), protocol_(protocol) {}

  // Takes up what the files hold, if it has changed and all of it is usable
  // together. After an error the previous credentials stay.
  absl::Status Reload();

  // For a new connection. Null until a Reload() has succeeded.
  std::shared_ptr<SSL_CTX> context() const;

 private:
  const TlsFiles files_;
  const Protocol protocol_;
  std::optional<size_t> loaded_hash_;  // Of the files' contents.
  mutable absl::Mutex mutex_;
  std::shared_ptr<SSL_CTX> context_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // TENSORD_SERVER_FRONTENDS_COMMON_TLS_H_
