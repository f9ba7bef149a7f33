#include "server/frontends/http/transport/route.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/frontends/common/failures.h"
#include "server/frontends/http/transport/compression.h"

namespace tensord::http {
namespace {

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (std::string byte; !text.empty();) {
    const bool escaped = text[0] == '%' && text.size() >= 3 &&
                         absl::HexStringToBytes(text.substr(1, 2), &byte);
    decoded.push_back(escaped ? byte[0] : text[0]);
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

bool Matches(std::string_view pattern,
             const std::vector<std::string_view>& parts, Fields& arguments) {
  arguments.clear();
  size_t next = 0;
  for (const std::string_view wanted :
       absl::StrSplit(pattern, '/', absl::SkipEmpty())) {
    if (next == parts.size()) return false;
    const std::string_view part = parts[next++];
    if (wanted.starts_with('{')) {
      arguments.emplace_back(wanted.substr(1, wanted.size() - 2),
                             PercentDecoded(part));
    } else if (wanted != part) {
      return false;
    }
  }
  return next == parts.size();
}

void ReportOn(const Route& route, const Request& request,
              std::string_view model, std::string_view id, Clock::duration age,
              const absl::Status& outcome, const Timeline& timeline) {
  Report(
      {.method = route.method,
       .route = route.path,
       .http_status = HttpStatusOf(outcome.code()),
       .model = model,
       .id = id,
       .peer = request.peer,
       .age = age},
      [&](std::string_view name) { return request.header(name); }, outcome,
      timeline);
}

}  // namespace

void ReportRefusal(const Route& route, const Request& request,
                   const absl::Status& why, Clock::duration age) {
  ReportOn(route, request, request.argument("model"), "", age, why, {});
}

void Exchange::Report(std::string_view model, std::string_view id,
                      const absl::Status& outcome,
                      const Timeline& timeline) const {
  if (IsWorthReporting(outcome))
    ReportOn(route_, request_, model, id, age(), outcome, timeline);
}

void Exchange::Reply(Response response) {
  request_.body = {};
  if (route_.compresses && response.status == 200)
    Compress(request_.header("Accept-Encoding"), memory_, response);
  std::exchange(deliver_, nullptr)(std::move(response));
}

void Exchange::Fail(const absl::Status& why) { Reply(route_.Refusal(why)); }

std::string DescribeError(const absl::Status& why) {
  return absl::StrCat(R"({"error":)", JsonString(why.message()), "}");
}

Response Route::Refusal(const absl::Status& why) const {
  Response response = {.status = HttpStatusOf(why.code()),
                       .text = describe_error(why)};
  if (absl::IsUnauthenticated(why))
    response.headers = {{"WWW-Authenticate", "Bearer"}};
  if (absl::IsUnavailable(why))
    response.headers = {{"Retry-After", "1"},
                        {"retry-after-ms", absl::StrCat(RetryAfterMs())}};
  return response;
}

const Route* FindRoute(const Routes& routes, std::string_view method,
                       std::string_view target, Request& request) {
  // A client that takes us for a proxy names the host too.
  if (absl::ConsumePrefix(&target, "http://") ||
      absl::ConsumePrefix(&target, "https://"))
    target.remove_prefix(std::min(target.find('/'), target.size()));
  const std::pair<std::string_view, std::string_view> halves =
      absl::StrSplit(target, absl::MaxSplits('?', 1));
  for (const std::string_view entry :
       absl::StrSplit(halves.second, '&', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> pair =
        absl::StrSplit(entry, absl::MaxSplits('=', 1));
    request.query.emplace_back(PercentDecoded(pair.first),
                               PercentDecoded(pair.second));
  }
  const std::vector<std::string_view> parts =
      absl::StrSplit(halves.first, '/', absl::SkipEmpty());
  const Route* other = nullptr;
  for (const Route& route : routes) {
    if (!Matches(route.path, parts, request.arguments)) continue;
    if (route.method == method) return &route;
    other = &route;
  }
  return other;
}

}  // namespace tensord::http
