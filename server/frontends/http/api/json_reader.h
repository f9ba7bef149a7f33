// Reads the JSON in a request's body.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_READER_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_READER_H_

#include <simdjson.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/memory_budget.h"
#include "base/status.h"

namespace tensord::http {

using Json = simdjson::dom::element;
using JsonArray = simdjson::dom::array;
using JsonObject = simdjson::dom::object;

inline constexpr size_t kMaxJsonDepth = 100;

// An object, with its share of the budget. It does not refer to its text.
class JsonDocument {
 public:
  // `text` lies in a Body. If it is empty, so is the object.
  static absl::StatusOr<JsonDocument> Parse(std::string_view text,
                                            MemoryBudget& budget);

  JsonObject root() const {
    return document_->root().get_object().value_unsafe();
  }

 private:
  Reservation reservation_;
  std::unique_ptr<simdjson::dom::document> document_;
};

// For a message: "'abc'", "1.5", "a list".
std::string Describe(Json value);

// T is bool, int64_t, std::string_view, JsonArray, JsonObject or Json.
template <typename T>
absl::StatusOr<T> As(std::string_view field, Json value) {
  if constexpr (std::is_same_v<T, Json>) {
    return value;
  } else {
    if (T typed; value.get(typed) == simdjson::SUCCESS) return typed;
    const char* wanted = "an object";
    if (std::is_same_v<T, bool>) wanted = "true or false";
    if (std::is_same_v<T, int64_t>) wanted = "a whole number";
    if (std::is_same_v<T, std::string_view>) wanted = "a string";
    if (std::is_same_v<T, JsonArray>) wanted = "a list";
    return Invalid(field, ": is ", Describe(value), ", but must be ", wanted);
  }
}

// Null counts as missing.
template <typename T>
absl::StatusOr<std::optional<T>> Optional(JsonObject object,
                                          std::string_view key) {
  Json value;
  if (object[key].get(value) != simdjson::SUCCESS || value.is_null())
    return std::optional<T>();
  const absl::StatusOr<T> typed = As<T>(key, value);
  if (!typed.ok()) return typed.status();
  return std::optional<T>(*typed);
}

template <typename T>
absl::StatusOr<T> Required(JsonObject object, std::string_view key) {
  const absl::StatusOr<std::optional<T>> value = Optional<T>(object, key);
  if (!value.ok()) return value.status();
  if (const std::optional<T>& given = *value) return *given;
  return Invalid(key, ": is missing");
}

// Refuses what might be a setting that we lack.
absl::Status CheckKeys(JsonObject object,
                       absl::Span<const std::string_view> known);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_API_JSON_READER_H_
