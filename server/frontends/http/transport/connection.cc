#include "server/frontends/http/transport/connection.h"

#include <algorithm>
#include <array>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/http/status.hpp>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/frontends/http/transport/compression.h"

namespace tensord::http {
namespace {

namespace beast = ::boost::beast::http;

using namespace std::chrono_literals;

constexpr auto kIdleTimeout = 10min;
constexpr auto kLingerTimeout = 30s;
constexpr auto kPatience = 2s;  // Of a body that waits for its turn.
constexpr auto kProgressInterval = 500ms;

// Nothing is reserved for a body until so much of it has come.
constexpr int64_t kEarnestBytes = 8 << 10;

uint64_t TensorOffset(const Route& route, const Request& request) {
  uint64_t offset = 0;
  return absl::SimpleAtoi(request.header(route.offset_header), &offset) ? offset
                                                                        : 0;
}

int64_t BodyLimit(const Route& route, const Options& options) {
  return route.refusals != nullptr ? options.max_body_bytes
                                   : kMaxSmallBodyBytes;
}

absl::Status CheckBodySize(uint64_t size, int64_t limit) {
  if (std::cmp_less_equal(size, limit)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the body of ", size, " bytes is over the limit of ", limit,
      limit == kMaxSmallBodyBytes ? "" : "; see --max-tensor-size"));
}

void CountRefusal(const Route& route, const Request& request,
                  const absl::Status& why, Clock::duration age) {
  if (route.refusals != nullptr) route.refusals->Finished(why.code(), age);
  ReportRefusal(route, request, why, age);
}

// Runs on the pool, since it takes long.
void DecompressAndHandle(const Site& site, const Route& route,
                         Exchange exchange) {
  Request& request = exchange.request();
  absl::StatusOr<Body> body =
      exchange.cancellation().requested
          ? Cancelled()
          : Decompress(request.body.view(), BodyLimit(route, site.options),
                       TensorOffset(route, request), site.memory);
  if (!body.ok()) {
    CountRefusal(route, request, body.status(), exchange.age());
    return exchange.Fail(body.status());
  }
  request.body = *std::move(body);
  route.handle(std::move(exchange));
}

std::string HeadOf(const Response& response, bool keep_alive) {
  const std::string_view reason =
      beast::obsolete_reason(beast::int_to_status(response.status));
  std::string head = absl::StrCat(
      "HTTP/1.1 ", response.status, " ", reason,
      "\r\nContent-Type: ", response.content_type,
      "\r\nContent-Length: ", response.size(),
      "\r\nConnection: ", keep_alive ? "keep-alive" : "close", "\r\n");
  for (const auto& [name, value] : response.headers)
    absl::StrAppend(&head, name, ": ", value, "\r\n");
  return head + "\r\n";
}

}  // namespace

Site::Site(Routes table, Options settings, Memory bodies)
    : routes(std::move(table)),
      options(std::move(settings)),
      memory(bodies),
      intake(memory.budget.capacity() / 2),
      pool(options.workers),
      inflaters(options.workers) {}

Connection::Connection(asio::ip::tcp::socket socket, Site& site)
    : site_(site),
      socket_(std::move(socket),
              site.options.tls ? site.options.tls->context().get() : nullptr),
      timer_(socket_.executor()) {}

asio::awaitable<void> Connection::Serve() {
  for (bool more = true; more;) more = co_await ServeOne();
  // Closing with bytes unread would reset the connection, and a client that is
  // still sending would never see its answer.
  socket_.EndWrites();
  Enter(Phase::kLingering);
  for (bool more = true; more; input_.clear()) more = co_await Fill();
}

asio::awaitable<bool> Connection::ServeOne() {
  Parser parser;
  const absl::Status head = co_await ReadHead(parser);
  if (absl::IsCancelled(head)) co_return false;
  ++site_.open_requests;
  const absl::Cleanup done = [this] {
    --site_.open_requests;
    ++site_.activity;
  };
  Response response;
  if (head.ok()) {
    response = co_await Answer(parser);
  } else {
    response = Route().Refusal(head);
    if (absl::IsResourceExhausted(head)) response.status = 431;
  }
  const Clock::duration max_age = site_.options.max_connection_age;
  const bool keep_alive =
      head.ok() && parser.keep_alive() && !unread_body_ &&
      site_.drain_start.load() == Clock::time_point::max() &&
      (max_age == 0s || Clock::now() - opened_ < max_age);
  co_return co_await Send(std::move(response),
                          parser.get().method() != beast::verb::head,
                          keep_alive);
}

asio::awaitable<bool> Connection::Fill() {
  // Shared, so that a connection that waits has no buffer.
  thread_local std::array<char, 16 << 10> arrived;
  const int64_t size = co_await socket_.Read(absl::MakeSpan(arrived));
  input_.append(arrived.data(), size);
  co_return size > 0;
}

asio::awaitable<absl::Status> Connection::ReadHead(Parser& parser) {
  parser.header_limit(kMaxHeadBytes);
  parser.body_limit(boost::none);
  while (true) {
    if (!input_.empty()) {
      if (phase_ == Phase::kIdle) Enter(Phase::kHead);
      // Some clients end a body with a line break too many.
      if (!parser.got_some() && input_.starts_with("\r\n")) input_.erase(0, 2);
      boost::system::error_code error;
      input_.erase(0, parser.put(asio::buffer(input_), error));
      if (error == beast::error::header_limit) {
        co_return absl::ResourceExhaustedError(absl::StrCat(
            "the headers are over the limit of ", kMaxHeadBytes, " bytes"));
      }
      if (error && error != beast::error::need_more)
        co_return Invalid("the request is not HTTP/1.1: ", error.message());
      if (parser.is_header_done()) break;
    }
    const bool more = co_await Fill();
    if (!more) co_return Cancelled();
  }
  if (!parser.chunked() &&
      parser.get().count(beast::field::transfer_encoding) > 0) {
    co_return Invalid("Transfer-Encoding: must be chunked");
  }
  co_return absl::OkStatus();
}

asio::awaitable<Response> Connection::Answer(Parser& parser) {
  const Clock::time_point start = Clock::now();
  const auto& head = parser.get();
  unread_body_ = !parser.is_done();
  Request request = {.peer = socket_.peer(), .is_local = socket_.is_local()};
  for (const auto& field : head)
    request.headers.emplace_back(field.name_string(), field.value());
  const std::string_view method = head.method() == beast::verb::head
                                      ? "GET"
                                      : std::string_view(head.method_string());
  const Route* const route =
      FindRoute(site_.routes, method, head.target(), request);
  if (route == nullptr)
    co_return Route().Refusal(
        absl::NotFoundError("there is no " + Quote(head.target())));
  if (route->method != method) {
    Response response =
        route->Refusal(Invalid("the method is ", Quote(method),
                               ", but this path takes ", route->method));
    response.status = 405;
    response.headers.emplace_back("Allow", route->method);
    co_return response;
  }

  absl::Status status =
      IsCompressed(request.header("Content-Encoding")).status();
  if (route->needs_token && site_.options.tokens != nullptr) {
    if (absl::Status denied =
            site_.options.tokens->Check(request.header("Authorization"));
        !denied.ok())
      status = std::move(denied);
  }
  if (status.ok()) status = co_await ReadBody(parser, *route, request);
  intake_ = {};
  if (status.ok()) co_return co_await Handle(*route, std::move(request));
  CountRefusal(*route, request, status, Clock::now() - start);
  co_return route->Refusal(status);
}

asio::awaitable<absl::Status> Connection::ReadBody(Parser& parser,
                                                   const Route& route,
                                                   Request& request) {
  const int64_t limit = BodyLimit(route, site_.options);
  const uint64_t size = parser.content_length().value_or(0);
  if (absl::Status status = CheckBodySize(size, limit); !status.ok())
    co_return status;
  if (!unread_body_) co_return absl::OkStatus();
  Enter(Phase::kBody);
  if (absl::EqualsIgnoreCase(request.header("Expect"), "100-continue")) {
    std::vector<std::string_view> go_on = {"HTTP/1.1 100 Continue\r\n\r\n"};
    co_await socket_.Write(std::move(go_on));
  }
  const uint64_t offset = TensorOffset(route, request);
  absl::Status status;
  if (parser.chunked()) {
    status = co_await ReadChunks(parser, limit, offset, request.body);
  } else {
    status =
        co_await ReadSized(static_cast<int64_t>(size), offset, request.body);
  }
  unread_body_ = !status.ok();
  co_return status;
}

asio::awaitable<absl::Status> Connection::ReadSized(int64_t size,
                                                    uint64_t aligned_at,
                                                    Body& body) {
  while (std::ssize(input_) < std::min(size, kEarnestBytes)) {
    const bool more = co_await Fill();
    if (!more) co_return Cancelled();
  }
  absl::StatusOr<Body> room = co_await MakeRoom(size, aligned_at);
  if (!room.ok()) co_return room.status();
  auto filled = static_cast<int64_t>(input_.copy(room->data(), size));
  input_.erase(0, filled);
  while (filled < size) {
    const int64_t more = co_await socket_.Read(
        absl::MakeSpan(room->data() + filled, size - filled));
    if (more == 0) co_return Cancelled();
    filled += more;
  }
  body = *std::move(room);
  co_return absl::OkStatus();
}

asio::awaitable<absl::Status> Connection::ReadChunks(Parser& parser,
                                                     int64_t limit,
                                                     uint64_t aligned_at,
                                                     Body& body) {
  int64_t filled = 0;
  while (!parser.is_done()) {
    if (filled == body.size()) {
      // One byte over the limit shows that the body is.
      absl::StatusOr<Body> larger = co_await MakeRoom(
          std::min(limit + 1, std::max(2 * filled, kEarnestBytes)), aligned_at);
      if (!larger.ok()) co_return larger.status();
      std::copy_n(body.data(), filled, larger->data());
      body = *std::move(larger);
    }
    auto& window = parser.get().body();
    window.data = body.data() + filled;
    window.size = body.size() - filled;
    boost::system::error_code error = beast::error::need_more;
    if (!input_.empty())
      input_.erase(0, parser.put(asio::buffer(input_), error));
    filled = body.size() - static_cast<int64_t>(window.size);
    if (absl::Status status = CheckBodySize(filled, limit); !status.ok())
      co_return status;
    if (error == beast::error::need_more &&
        std::ssize(input_) <= kMaxHeadBytes) {
      const bool more = co_await Fill();
      if (!more) co_return Cancelled();
    } else if (error && error != beast::error::need_buffer) {
      co_return Invalid("the body's chunks are malformed: ", error.message());
    }
  }
  body.Shorten(filled);
  co_return absl::OkStatus();
}

asio::awaitable<absl::StatusOr<Body>> Connection::MakeRoom(
    int64_t size, uint64_t aligned_at) {
  intake_ = {};
  const Clock::time_point give_up = Clock::now() + kPatience;
  while (size > std::ssize(input_)) {
    absl::StatusOr<Reservation> turn =
        site_.intake.Reserve(std::min(size, site_.intake.capacity()));
    if (turn.ok()) {
      intake_ = *std::move(turn);
      break;
    }
    site_.last_shortage = Clock::now();
    if (Clock::now() > give_up || !socket_.is_open())
      co_return absl::UnavailableError(
          "too many large bodies are arriving; try again");
    held_bytes_ = 0;
    timer_.expires_after(5ms);
    co_await timer_.async_wait(asio::as_tuple(asio::use_awaitable));
  }
  absl::StatusOr<Body> body = Body::Allocate(size, aligned_at, site_.memory);
  if (!body.ok()) site_.last_shortage = Clock::now();
  Hold(size);
  co_return body;
}

asio::awaitable<Response> Connection::Handle(const Route& route,
                                             Request request) {
  Enter(Phase::kHandling);
  const bool is_compressed =
      request.body.size() > 0 &&
      IsCompressed(request.header("Content-Encoding")).value_or(false);
  const bool is_large = request.body.size() > kMaxSmallBodyBytes;
  std::optional<Response> answer;
  Exchange exchange(
      route, std::move(request), cancellation_, site_.memory,
      [this, &answer, loop = timer_.get_executor()](Response response) {
        asio::post(loop,
                   [this, &answer, response = std::move(response)]() mutable {
                     answer = std::move(response);
                     timer_.cancel();
                   });
      });
  if (is_compressed || is_large) {
    asio::post(is_compressed ? site_.inflaters : site_.pool,
               [&site = site_, &route, is_compressed,
                exchange = std::move(exchange)]() mutable {
                 is_compressed
                     ? DecompressAndHandle(site, route, std::move(exchange))
                     : route.handle(std::move(exchange));
               });
  } else {
    route.handle(std::move(exchange));
  }
  while (!answer) {
    timer_.expires_at(Clock::time_point::max());
    co_await timer_.async_wait(asio::as_tuple(asio::use_awaitable));
  }
  if (answer->status == 503 && route.refusals != nullptr)
    site_.last_shortage = Clock::now();
  co_return *std::move(answer);
}

asio::awaitable<bool> Connection::Send(Response response, bool with_body,
                                       bool keep_alive) {
  Enter(Phase::kReplying);
  Hold(response.size());
  const std::string head = HeadOf(response, keep_alive);
  std::vector<std::string_view> parts = {head};
  if (with_body) {
    parts.push_back(response.text);
    for (const HeldBuffer& part : response.binary)
      parts.emplace_back(reinterpret_cast<const char*>(part.data.get()),
                         part.size());
  }
  const bool sent = co_await socket_.Write(std::move(parts));
  if (input_.empty()) input_.shrink_to_fit();
  Enter(Phase::kIdle);
  co_return sent&& keep_alive;
}

void Connection::Enter(Phase phase) {
  phase_ = phase;
  entered_ = Clock::now();
  held_bytes_ = 0;
}

void Connection::Hold(int64_t bytes) {
  held_bytes_ = bytes;
  checked_ = Clock::now();
  moved_when_checked_ = socket_.moved();
}

void Connection::Sweep(Clock::time_point now) {
  if (phase_ == Phase::kHandling ? socket_.HasHungUp()
                                 : IsOverdue(now) || IsHoarding(now))
    Close();
}

bool Connection::IsOverdue(Clock::time_point now) const {
  if (phase_ != Phase::kBody && idle_since() < now &&
      now - kDrainGrace > site_.drain_start.load())
    return true;
  Clock::duration limit = site_.options.transfer_timeout;
  if (phase_ == Phase::kIdle) limit = kIdleTimeout;
  if (phase_ == Phase::kLingering) limit = kLingerTimeout;
  return limit > 0s && now - entered_ > limit;
}

// Whether it keeps memory that others lack, and hardly moves it.
bool Connection::IsHoarding(Clock::time_point now) {
  const bool holds_much =
      held_bytes_ > kMaxSmallBodyBytes || intake_.bytes() > 0;
  if (!holds_much || now - checked_ < kProgressInterval) return false;
  const bool slow = socket_.moved() - moved_when_checked_ <
                    std::min<int64_t>(held_bytes_ / 8, 4 << 20);
  const bool wanted = site_.last_shortage.load() > checked_;
  Hold(held_bytes_);
  return slow && wanted;
}

void Connection::Close() {
  socket_.Close();
  if (phase_ == Phase::kHandling && !cancellation_.requested)
    site_.options.cancel(cancellation_);
}

Clock::time_point Connection::idle_since() const {
  const bool idle = phase_ == Phase::kIdle || phase_ == Phase::kHead ||
                    phase_ == Phase::kLingering ||
                    (phase_ == Phase::kBody && held_bytes_ == 0 &&
                     Clock::now() - entered_ > kPatience + kProgressInterval);
  return idle && socket_.is_open() ? entered_ : Clock::time_point::max();
}

}  // namespace tensord::http
