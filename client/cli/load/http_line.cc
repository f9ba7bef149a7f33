#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/load/line.h"
#include "client/cpp/file.h"
#include "client/cpp/tensor.h"

namespace tensord::client::load {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;

using Socket = asio::ssl::stream<beast::tcp_stream>;
using HttpResponse = beast::http::response<beast::http::string_body>;

absl::Status ToStatus(const HttpResponse& response) {
  using enum absl::StatusCode;
  static const std::map<unsigned, absl::StatusCode> kCodes = {
      {400, kInvalidArgument},   {401, kUnauthenticated},
      {403, kPermissionDenied},  {404, kNotFound},
      {413, kResourceExhausted}, {500, kInternal},
      {501, kUnimplemented},     {503, kUnavailable},
      {504, kDeadlineExceeded}};
  const auto code = kCodes.find(response.result_int());
  nlohmann::json body = nlohmann::json::parse(response.body(), nullptr,
                                              /*allow_exceptions=*/false);
  const bool explained = body.is_object() && body["error"].is_string();
  return {code == kCodes.end() ? kUnknown : code->second,
          explained ? body["error"].get<std::string>()
                    : absl::StrCat("HTTP status ", response.result_int())};
}

class HttpLine final : public Line {
 public:
  // Throws if the address or the TLS files are unusable.
  explicit HttpLine(ClientOptions options)
      : options_(std::move(options)),
        secure_(options_.address.starts_with("https")) {
    const std::string_view authority = absl::StripSuffix(
        std::string_view(options_.address).substr(secure_ ? 8 : 7), "/");
    const size_t colon =
        authority.ends_with(']') ? std::string::npos : authority.rfind(':');
    name_ = absl::StripSuffix(
        absl::StripPrefix(authority.substr(0, colon), "["), "]");
    const std::string_view usual = secure_ ? "443" : "80";
    endpoints_ = asio::ip::tcp::resolver(context_).resolve(
        name_,
        colon == std::string::npos ? usual : authority.substr(colon + 1));
    headers_ = absl::StrCat(" HTTP/1.1\r\nHost: ", authority, "\r\n");
    if (!options_.token.empty())
      absl::StrAppend(&headers_, "Authorization: Bearer ", options_.token,
                      "\r\n");
    if (secure_) ConfigureTls(options_.tls.value_or(TlsOptions()));
    thread_ = std::jthread([this] { context_.run(); });
  }

  ~HttpLine() override { work_.reset(); }

  void Send(const std::string& method, const absl::Cord& message,
            Done done) override {
    asio::co_spawn(context_, Call(method + headers_, message, std::move(done)),
                   asio::detached);
  }

 private:
  void ConfigureTls(const TlsOptions& tls) {
    if (!tls.server_name.empty()) name_ = tls.server_name;
    tls.ca_file.empty() ? tls_.set_default_verify_paths()
                        : tls_.load_verify_file(tls.ca_file);
    tls_.set_verify_mode(asio::ssl::verify_peer);
    tls_.set_verify_callback(asio::ssl::host_name_verification(name_));
    if (tls.cert_file.empty() && tls.key_file.empty()) return;
    tls_.use_certificate_chain_file(tls.cert_file);
    tls_.use_private_key_file(tls.key_file, asio::ssl::context::pem);
  }

  asio::awaitable<void> Call(std::string head, absl::Cord message, Done done) {
    std::vector<asio::const_buffer> request = {asio::buffer(head)};
    for (const std::string_view chunk : message.Chunks())
      request.push_back(asio::buffer(chunk));
    absl::StatusOr<absl::Cord> reply;
    // The server may have closed a connection while it was idle.
    for (bool again = true; again;) {
      const bool reused = !idle_.empty();
      again = false;
      try {
        HttpResponse response = co_await Exchange(request);
        reply = response.result_int() == 200
                    ? absl::StatusOr<absl::Cord>(
                          absl::Cord(std::string_view(response.body())))
                    : ToStatus(response);
      } catch (const boost::system::system_error& error) {
        const bool late = error.code() == beast::error::timeout;
        again = reused && !late;
        reply = absl::Status(late ? absl::StatusCode::kDeadlineExceeded
                                  : absl::StatusCode::kUnavailable,
                             absl::StrCat("no answer from ", options_.address,
                                          ": ", error.code().message()));
      }
    }
    done(reply);
  }

  asio::awaitable<HttpResponse> Exchange(
      const std::vector<asio::const_buffer>& request) {
    std::unique_ptr<Socket> socket;
    if (idle_.empty()) {
      socket = co_await Connect();
    } else {
      socket = std::move(idle_.back());
      idle_.pop_back();
    }
    socket->next_layer().expires_after(
        absl::ToChronoNanoseconds(std::min(options_.timeout, absl::Hours(24))));
    beast::flat_buffer buffer;
    buffer.reserve(64 << 10);  // Else it reads 512 bytes at a time.
    beast::http::response_parser<beast::http::string_body> parser;
    parser.body_limit(kMaxBytes);
    if (secure_) {
      co_await asio::async_write(*socket, request, asio::use_awaitable);
      co_await beast::http::async_read(*socket, buffer, parser,
                                       asio::use_awaitable);
    } else {
      co_await asio::async_write(socket->next_layer(), request,
                                 asio::use_awaitable);
      co_await beast::http::async_read(socket->next_layer(), buffer, parser,
                                       asio::use_awaitable);
    }
    if (parser.keep_alive()) idle_.push_back(std::move(socket));
    co_return parser.release();
  }

  asio::awaitable<std::unique_ptr<Socket>> Connect() {
    auto socket = std::make_unique<Socket>(context_, tls_);
    socket->next_layer().expires_after(
        absl::ToChronoNanoseconds(options_.connect_timeout));
    co_await socket->next_layer().async_connect(endpoints_,
                                                asio::use_awaitable);
    socket->next_layer().socket().set_option(asio::ip::tcp::no_delay(true));
    if (secure_) {
      SSL_set_tlsext_host_name(socket->native_handle(), name_.c_str());
      co_await socket->async_handshake(Socket::client, asio::use_awaitable);
    }
    co_return socket;
  }

  const ClientOptions options_;
  const bool secure_;
  std::string name_;
  std::string headers_;
  asio::io_context context_{1};
  asio::ssl::context tls_{asio::ssl::context::tls_client};
  asio::ip::tcp::resolver::results_type endpoints_;
  std::vector<std::unique_ptr<Socket>> idle_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{
      context_.get_executor()};
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Line>> Line::Http(const ClientOptions& options) {
  if (options.tls && !options.address.starts_with("https"))
    return Invalid("TLS needs an address with https://");
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph))
    return Invalid("a token must be one word of printable ASCII");
  try {
    return std::make_unique<HttpLine>(options);
  } catch (const boost::system::system_error& error) {
    const std::string_view what = error.what();
    return Invalid(options.address, ": ", what.substr(0, what.find(" [")));
  }
}

}  // namespace tensord::client::load
