#include "server/frontends/common/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string_view>

#include "absl/hash/hash.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tensord {
namespace {

absl::Status Unusable(std::string_view flag, std::string_view file,
                      std::string_view wanted) {
  const auto error = ERR_get_error();
  const char* const reason = ERR_SYSTEM_ERROR(error)
                                 ? std::strerror(ERR_GET_REASON(error))
                                 : ERR_reason_error_string(error);
  ERR_clear_error();
  return absl::InvalidArgumentError(
      absl::StrCat(flag, "=", file, ": cannot use it as ", wanted, ": ",
                   absl::NullSafeStringView(reason)));
}

// Empty if it cannot be read. Loading it then says why.
std::string RegularFileContents(const std::string& path) {
  std::ostringstream contents;
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored)) {
    contents << std::ifstream(path, std::ios::binary).rdbuf();
  }
  return std::move(contents).str();
}

// Answers ALPN. `name` starts with its length.
int SelectProtocol(SSL*, const uint8_t** selected, uint8_t* selected_size,
                   const uint8_t* offered, unsigned offered_size, void* name) {
  const auto* const ours = static_cast<const uint8_t*>(name);
  return SSL_select_next_proto(const_cast<uint8_t**>(selected), selected_size,
                               ours, 1 + ours[0], offered,
                               offered_size) == OPENSSL_NPN_NEGOTIATED
             ? SSL_TLSEXT_ERR_OK
             : SSL_TLSEXT_ERR_ALERT_FATAL;
}

void ConfigureProtocol(SSL_CTX* context) {
  // What HTTP/2 asks of TLS (RFC 9113, 9.2).
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);

  // An idle connection keeps no buffers, and a closed one nothing: clients
  // resume by ticket, which with client certificates needs a named context.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  constexpr uint8_t kName[] = "tensord";
  SSL_CTX_set_session_id_context(context, kName, sizeof(kName));
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> LoadContext(const TlsFiles& files) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()),
                                   SSL_CTX_free);
  ConfigureProtocol(context.get());
  // The default would ask the terminal for a password.
  SSL_CTX_set_default_passwd_cb(context.get(),
                                [](char*, int, int, void*) { return -1; });
  if (!SSL_CTX_use_certificate_chain_file(context.get(),
                                          files.certificate.c_str())) {
    return Unusable("--tls-cert", files.certificate, "a PEM certificate");
  }
  if (!SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(),
                                   SSL_FILETYPE_PEM) ||
      !SSL_CTX_check_private_key(context.get())) {
    return Unusable("--tls-key", files.key,
                    "the certificate's unencrypted PEM key");
  }
  if (files.client_ca.empty()) return context;
  if (!SSL_CTX_load_verify_file(context.get(), files.client_ca.c_str())) {
    return Unusable("--tls-client-ca", files.client_ca, "PEM certificates");
  }
  // The authority may be an intermediate one.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context.get()),
                       X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context.get(),
                     SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                     nullptr);
  return context;
}

}  // namespace

absl::Status TlsCredentials::Reload() {
  // Hashed first, so that a change during the loading is seen the next time.
  const size_t hash = absl::HashOf(RegularFileContents(files_.certificate),
                                   RegularFileContents(files_.key),
                                   RegularFileContents(files_.client_ca));
  if (hash == loaded_hash_) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<SSL_CTX> context, LoadContext(files_));
  const char* const name =
      protocol_ == Protocol::kHttp2 ? "\2h2" : "\10http/1.1";
  SSL_CTX_set_alpn_select_cb(context.get(), SelectProtocol,
                             const_cast<char*>(name));
  loaded_hash_ = hash;
  const absl::MutexLock lock(mutex_);
  context_ = std::move(context);
  return absl::OkStatus();
}

std::shared_ptr<SSL_CTX> TlsCredentials::context() const {
  const absl::MutexLock lock(mutex_);
  return context_;
}

}  // namespace tensord
