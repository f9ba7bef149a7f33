#include "server/frontends/http/transport/message.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"

namespace tensord::http {

absl::StatusOr<Body> Body::Allocate(int64_t size, uint64_t aligned_at,
                                    const Memory& memory) {
  constexpr uint64_t kAlignment = 64;
  Body body;
  body.offset_ = static_cast<int64_t>(-aligned_at % kAlignment);
  body.size_ = size;
  ABSL_ASSIGN_OR_RETURN(Reservation reservation,
                        memory.budget.Reserve(body.offset_ + size + kPadding));
  ABSL_ASSIGN_OR_RETURN(body.buffer_,
                        memory.buffers.Take(std::move(reservation)));
  std::memset(body.data() + size, 0, kPadding);
  return body;
}

std::string_view Request::header(std::string_view name) const {
  const auto found = std::ranges::find_if(headers, [&](const auto& field) {
    return absl::EqualsIgnoreCase(field.first, name);
  });
  return found == headers.end() ? std::string_view() : found->second;
}

std::string_view Request::argument(std::string_view name) const {
  const auto found =
      std::ranges::find(arguments, name, &Fields::value_type::first);
  return found == arguments.end() ? std::string_view() : found->second;
}

int64_t Response::size() const {
  int64_t bytes = std::ssize(text);
  for (const HeldBuffer& part : binary) bytes += part.size();
  return bytes;
}

int HttpStatusOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kOk:
      return 200;
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
    case kAlreadyExists:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kResourceExhausted:
      return 413;  // Not 429, since it will never fit.
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/false,
                                   nlohmann::json::error_handler_t::replace);
}

}  // namespace tensord::http
