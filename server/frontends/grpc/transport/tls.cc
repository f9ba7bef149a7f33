#include "server/frontends/grpc/transport/tls.h"

#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensord::rpc {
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

// With a bad file gRPC starts all the same, and then fails every handshake.
absl::Status Check(const TlsFiles& files) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(
      SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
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
  if (!files.client_ca.empty() &&
      !SSL_CTX_load_verify_file(context.get(), files.client_ca.c_str())) {
    return Unusable("--tls-client-ca", files.client_ca, "PEM certificates");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeCredentials(
    const TlsFiles& files) {
  namespace tls = grpc::experimental;
  if (files.certificate.empty()) return grpc::InsecureServerCredentials();
  ABSL_RETURN_IF_ERROR(Check(files));
  const auto provider = std::make_shared<tls::FileWatcherCertificateProvider>(
      files.key, files.certificate, files.client_ca,
      /*refresh_interval_sec=*/1);
  ABSL_ASSIGN_OR_RETURN(auto options,
                        tls::TlsServerCredentialsOptions::Create(provider));
  if (!files.client_ca.empty()) {
    options.set_root_certificate_provider(provider);
    options.set_cert_request_type(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(options);
}

}  // namespace tensord::rpc
