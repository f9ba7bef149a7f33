#include "server/frontends/http/api/json_elements.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "kernels/core/element.h"
#include "kernels/core/scalar.h"

namespace tensord::http {
namespace {

// Calls `visit` for each value that is not a list, until it returns false.
template <typename Visit>
bool ForEachLeaf(Json data, const Visit& visit) {
  JsonArray list;
  if (data.get(list) != simdjson::SUCCESS) return visit(data);
  for (const Json item :
       list) {  // NOLINT(readability-use-anyofallof): it is no range.
    if (!(item.is_array() ? ForEachLeaf(item, visit) : visit(item)))
      return false;
  }
  return true;
}

int64_t CountLeaves(Json data) {
  int64_t count = 0;
  ForEachLeaf(data, [&](Json) { return ++count > 0; });
  return count;
}

std::optional<Scalar> ToScalar(Json value) {
  using enum simdjson::dom::element_type;
  switch (value.type()) {
    case DOUBLE:
      return value.get_double().value_unsafe();
    case INT64:
      return value.get_int64().value_unsafe();
    case UINT64:
      return value.get_uint64().value_unsafe();
    case BOOL:
      return int64_t{value.get_bool().value_unsafe()};
    case STRING:
      break;
    default:
      return std::nullopt;
  }
  const std::string_view text = value.get_string().value_unsafe();
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text == "Infinity" || text == "-Infinity")
    return text[0] == '-' ? -HUGE_VAL : HUGE_VAL;
  return std::nullopt;
}

template <typename T>
void AppendNumber(T value, std::string& out) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(value)) {
      out += value < 0 ? "-" : "";
      out += std::isnan(value) ? "NaN" : "Infinity";
      return;
    }
  }
  char digits[32];
  const std::string_view text(
      digits, std::to_chars(digits, std::end(digits), value).ptr);
  out += text;
  // Readers would take "-0" for an integer, and lose its sign.
  if (std::is_floating_point_v<T> &&
      text.find_first_of(".e") == std::string_view::npos)
    out += ".0";
}

}  // namespace

absl::Status ReadNumbers(Json data, const TensorType& type, std::byte* out) {
  if (const int64_t count = CountLeaves(data); count != type.elements()) {
    return Invalid("data: holds ", count, " numbers, but ", ToString(type),
                   " takes ", type.elements());
  }
  if (out == nullptr) return absl::OkStatus();
  absl::Status status;
  int64_t index = 0;
  ForEachLeaf(data, [&](Json value) {
    const std::optional<Scalar> number = ToScalar(value);
    status = number ? StoreScalar(*number, type.dtype,
                                  out + index * Width(type.dtype))
                    : Invalid(Describe(value), " is not a number");
    index += status.ok();
    return status.ok();
  });
  ABSL_RETURN_IF_ERROR(status).SetPrepend()
      << "data: element " << index << ": ";
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string_view>> ReadStrings(
    Json data, int64_t count, std::deque<std::string>& storage) {
  if (const int64_t found = CountLeaves(data); found != count) {
    return Invalid("data: holds ", found, " strings, but its shape takes ",
                   count);
  }
  std::vector<std::string_view> strings;
  const bool whole = ForEachLeaf(data, [&](Json value) {
    std::string_view text;
    if (value["b64"].get(text) == simdjson::SUCCESS) {
      if (!absl::Base64Unescape(text, &storage.emplace_back())) return false;
      text = storage.back();
    } else if (value.get(text) != simdjson::SUCCESS) {
      return false;
    }
    strings.push_back(text);
    return true;
  });
  if (!whole)
    return Invalid("data: element ", strings.size(),
                   R"(: must be a string, or {"b64": BASE64})");
  return strings;
}

int64_t MaxJsonWidth(DType dtype) {
  if (dtype == DType::kFloat64) return 28;
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 ||
                 dtype == DType::kBfloat16
             ? 18
             : 4 + 3 * Width(dtype);
}

void AppendNumbers(DType dtype, const std::byte* elements, int64_t count,
                   std::string& out) {
  out += '[';
  VisitDType(dtype, [&]<typename T>() {
    for (int64_t i = 0; i < count; ++i) {
      T value;
      std::memcpy(&value, elements + i * sizeof(T), sizeof(T));
      if (i > 0) out += ',';
      if constexpr (HalfFloat<T>) {
        AppendNumber(static_cast<float>(ToDouble(value)), out);
      } else if (dtype == DType::kBool) {
        out += value != 0 ? "true" : "false";
      } else {
        AppendNumber(value, out);
      }
    }
  });
  out += ']';
}

}  // namespace tensord::http
