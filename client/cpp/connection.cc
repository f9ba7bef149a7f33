#include "client/cpp/connection.h"

#include <algorithm>
#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/file.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "openssl/err.h"
#include "openssl/ssl.h"

namespace tensord::client {
namespace {

constexpr int kMostAttempts = 5;  // gRPC ignores any more.

// Every call is free of side effects, so any may be tried again. The waits add
// up to 0.8 s; a server's hint replaces them.
std::string ServiceConfig(int max_attempts) {
  std::string config = R"({"loadBalancingConfig": [{"round_robin": {}}])";
  if (max_attempts > 1) {
    absl::StrAppend(&config, R"(,
        "methodConfig": [{"name": [{}], "retryPolicy": {
            "retryableStatusCodes": ["UNAVAILABLE"],
            "initialBackoff": "0.02s", "backoffMultiplier": 3,
            "maxBackoff": "1s", "maxAttempts": )",
                    max_attempts, "}}]");
  }
  return config + "}";
}

grpc::ChannelArguments Arguments(const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetServiceConfigJSON(ServiceConfig(options.max_attempts));
  // The policy is ours, so DNS need not be asked for one.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, options.max_attempts > 1);
  // By default, a request above 256 KiB gets no second attempt. Keeping one
  // costs nothing, since gRPC shares its memory.
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, INT_MAX);
  // Despite its name, this is the time that an attempt to connect is given.
  arguments.SetInt(
      GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
      std::clamp<int64_t>(absl::ToInt64Milliseconds(options.connect_timeout),
                          100, INT_MAX));
  // By default, a server that came back could go unnoticed for two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A lost connection prompts a new look-up of the name, but by default only
  // 30 s after the last. This is soon enough for a call's retries to benefit.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 100);
  // A frozen replica keeps its connection open, and so its turn. Pings go out
  // between calls too, since calls with short deadlines are seldom open when
  // one is due.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 5'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // The first is the documented setting, and the second the one that gRPC
  // obeys. On a slow link, a ping waits behind the tensors sent before it.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 15'000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // An http_proxy variable meant for the web would capture even loopback.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (options.tls && !options.tls->server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls->server_name);
  }
  return arguments;
}

// gRPC would only log a file of the wrong kind, and fail later without a cause.
absl::StatusOr<std::string> ReadPem(const std::string& path,
                                    std::string_view label) {
  if (path.empty()) return "";
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (!absl::StrContains(text, absl::StrCat(label, "-----"))) {
    return Invalid(path, ": holds no ", label, " in PEM format");
  }
  return text;
}

// With a key that is not the certificate's, gRPC would wait in silence.
bool AreAPair(const TlsOptions& tls) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(
      SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  // The default would ask the terminal for a password.
  SSL_CTX_set_default_passwd_cb(context.get(),
                                [](char*, int, int, void*) { return -1; });
  const bool paired =
      SSL_CTX_use_certificate_chain_file(context.get(),
                                         tls.cert_file.c_str()) &&
      SSL_CTX_use_PrivateKey_file(context.get(), tls.key_file.c_str(),
                                  SSL_FILETYPE_PEM) &&
      SSL_CTX_check_private_key(context.get());
  ERR_clear_error();
  return paired;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const std::optional<TlsOptions>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  if (tls->cert_file.empty() != tls->key_file.empty()) {
    return Invalid("mutual TLS needs both a certificate and its key");
  }
  grpc::SslCredentialsOptions pem;
  ABSL_ASSIGN_OR_RETURN(pem.pem_root_certs,
                        ReadPem(tls->ca_file, "CERTIFICATE"));
  ABSL_ASSIGN_OR_RETURN(pem.pem_cert_chain,
                        ReadPem(tls->cert_file, "CERTIFICATE"));
  ABSL_ASSIGN_OR_RETURN(pem.pem_private_key,
                        ReadPem(tls->key_file, "PRIVATE KEY"));
  if (!tls->key_file.empty() && !AreAPair(*tls)) {
    return Invalid(tls->key_file, ": is not the unencrypted key of ",
                   tls->cert_file);
  }
  return grpc::SslCredentials(pem);
}

}  // namespace

absl::StatusOr<Connection> Connection::Create(const ClientOptions& options) {
  if (options.address.empty() || options.address.starts_with("http://") ||
      options.address.starts_with("https://") ||
      options.address.starts_with("grpc://")) {
    return Invalid("the address ", Quote(options.address),
                   " is not HOST:PORT or unix:PATH");
  }
  if (options.max_attempts < 1 || options.max_attempts > kMostAttempts) {
    return Invalid("the number of attempts is ", options.max_attempts,
                   ", but must be from 1 to ", kMostAttempts);
  }
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return Invalid("a token must be one word of printable ASCII");
  }
  ABSL_ASSIGN_OR_RETURN(const auto credentials, Credentials(options.tls));
  return Connection(options,
                    grpc::CreateCustomChannel(options.address, credentials,
                                              Arguments(options)));
}

void Connection::Prepare(grpc::ClientContext& context,
                         absl::Time deadline) const {
  context.set_deadline(absl::ToChronoTime(deadline));
  if (!options_.token.empty()) {
    context.AddMetadata("authorization", "Bearer " + options_.token);
  }
}

absl::Status Connection::ToError(const grpc::Status& status) const {
  std::string message = status.error_message();
  if (status.error_code() == grpc::StatusCode::UNAVAILABLE &&
      channel_->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    // gRPC wraps the cause, "Connection refused", in several clauses.
    if (absl::StrContains(message, "last error: ")) {
      message.erase(0, message.rfind(": ") + 2);
    }
    // A server that dislikes the handshake hangs up without a word.
    const bool hung_up = absl::StrContainsIgnoreCase(message, "closed") ||
                         absl::StrContainsIgnoreCase(message, "reset") ||
                         absl::StrContainsIgnoreCase(message, "broken pipe");
    if (hung_up) {
      message += options_.tls ? " (does it use TLS, and accept this client's "
                                "certificate?)"
                              : " (does it need TLS?)";
    } else if (absl::StrContains(message, "wrong version number")) {
      message += " (does it use TLS?)";
    }
    message = absl::StrCat("cannot reach a server at ", options_.address, ": ",
                           message);
  } else if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
    message = absl::StrCat("no answer from ", options_.address, " within ",
                           absl::FormatDuration(options_.timeout));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), message};
}

grpc::ByteBuffer ToBuffer(const absl::Cord& message) {
  std::vector<grpc::Slice> slices;
  for (const std::string_view chunk : message.Chunks()) {
    // Cords keep short contents inline, where a copy would not share them.
    if (chunk.size() <= sizeof(absl::Cord)) {
      slices.emplace_back(chunk.data(), chunk.size());
    } else {
      slices.emplace_back(
          const_cast<char*>(chunk.data()), chunk.size(),
          [](void* owner) { delete static_cast<absl::Cord*>(owner); },
          new absl::Cord(message));
    }
  }
  if (slices.empty()) slices.emplace_back();
  return {slices.data(), slices.size()};
}

absl::StatusOr<absl::Cord> ToCord(const grpc::ByteBuffer& buffer) {
  const auto slices = std::make_shared<std::vector<grpc::Slice>>();
  if (!buffer.Dump(slices.get()).ok()) {
    return absl::InternalError("the server's reply has no readable message");
  }
  absl::Cord message;
  for (const grpc::Slice& slice : *slices) {
    message.Append(absl::MakeCordFromExternal(
        {reinterpret_cast<const char*>(slice.begin()), slice.size()},
        [slices] {}));
  }
  return message;
}

}  // namespace tensord::client
