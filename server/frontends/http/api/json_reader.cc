#include "server/frontends/http/api/json_reader.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "server/frontends/http/transport/message.h"
#include "server/media/text/unicode.h"

namespace tensord::http {
namespace {

static_assert(Body::kPadding >= simdjson::SIMDJSON_PADDING);

// The parser touches a copy of the strings, and two tape entries and two
// offsets for each value. Every value but the first follows one of these marks.
int64_t ParsedSize(std::string_view text) {
  const int64_t values = std::ranges::count_if(text, [](char c) {
    return c == ',' || c == ':' || c == '[' || c == '{';
  });
  return std::ssize(text) + 32 * values;
}

absl::Status WhyNotJson(std::string_view text, simdjson::error_code error) {
  if (error == simdjson::UTF8_ERROR) {
    ABSL_RETURN_IF_ERROR(media::CheckUtf8(text)).SetPrepend()
        << "the body is not JSON: ";
  }
  if (error == simdjson::DEPTH_ERROR)
    return Invalid("the JSON is nested deeper than the limit of ",
                   kMaxJsonDepth);
  if (error == simdjson::STRING_ERROR)
    return Invalid(
        "a string in the JSON has a bad escape, or half of a surrogate pair");
  const bool bare =
      absl::StrContains(text, "NaN") || absl::StrContains(text, "Infinity");
  return Invalid("the body is not JSON: ", simdjson::error_message(error),
                 bare ? " NaN and Infinity need quotes." : "");
}

}  // namespace

absl::StatusOr<JsonDocument> JsonDocument::Parse(std::string_view text,
                                                 MemoryBudget& budget) {
  static constexpr char kEmpty[2 + Body::kPadding] = "{}";
  JsonDocument parsed;
  // Without a body, a call is answered even when the budget is full.
  if (text.empty()) {
    text = kEmpty;
  } else {
    ABSL_ASSIGN_OR_RETURN(parsed.reservation_, budget.Reserve(ParsedSize(text)),
                          _.SetPrepend() << "the JSON, once parsed: ");
  }
  parsed.document_ = std::make_unique<simdjson::dom::document>();
  simdjson::dom::parser parser;
  Json root;
  simdjson::error_code error =
      parser.allocate(std::max<size_t>(text.size(), 32), kMaxJsonDepth);
  if (!error)
    error = parser
                .parse_into_document(*parsed.document_, text.data(),
                                     text.size(), /*realloc_if_needed=*/false)
                .get(root);
  if (error) return WhyNotJson(text, error);
  ABSL_RETURN_IF_ERROR(As<JsonObject>("the body", root).status());
  return parsed;
}

std::string Describe(Json value) {
  if (value.is_array()) return "a list";
  if (value.is_object()) return "an object";
  return value.is_string() ? Quote(value.get_string().value_unsafe())
                           : simdjson::minify(value);
}

absl::Status CheckKeys(JsonObject object,
                       absl::Span<const std::string_view> known) {
  for (const auto [key, value] : object) {
    if (value.is_null() || absl::c_linear_search(known, key)) continue;
    return Invalid(Quote(key), ": is not supported; the fields are ",
                   absl::StrJoin(known, ", "));
  }
  return absl::OkStatus();
}

}  // namespace tensord::http
