#include "client/cli/json.h"

#include <cmath>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/cli/elements.h"
#include "client/cpp/file.h"
#include "nlohmann/json.hpp"

namespace tensord::client {
namespace {

using Json = nlohmann::json;

std::optional<Number> ToNumber(const Json& item) {
  if (item.is_boolean()) return int64_t{item.get<bool>()};
  if (item.is_number_unsigned()) return item.get<uint64_t>();
  if (item.is_number_integer()) return item.get<int64_t>();
  if (item.is_number_float()) return item.get<double>();
  if (!item.is_string()) return std::nullopt;
  // Protobuf and JavaScript put large integers in quotes.
  const auto& text = item.get_ref<const std::string&>();
  if (int64_t integer; absl::SimpleAtoi(text, &integer)) return integer;
  if (uint64_t integer; absl::SimpleAtoi(text, &integer)) return integer;
  if (double real; absl::SimpleAtod(text, &real)) return real;
  return std::nullopt;
}

// Collects the elements of lists that have a known shape.
class Flattener {
 public:
  Flattener(TensorType type, bool dtype_is_guess)
      : type_(std::move(type)), dtype_is_guess_(dtype_is_guess) {}

  absl::StatusOr<Tensor> Flatten(const Json& root) {
    ABSL_RETURN_IF_ERROR(Append(root));
    return Tensor::FromBytes(type_, std::move(bytes_));
  }

 private:
  absl::Status Append(const Json& item) {
    if (index_.size() == type_.shape.size()) return AppendNumber(item);
    const int64_t length = type_.shape[index_.size()];
    if (!item.is_array() || item.size() != length) {
      return Wrong(
          item,
          absl::StrCat(", but the first at that depth is a list of ", length));
    }
    index_.push_back(0);
    for (const Json& child : item) {
      ABSL_RETURN_IF_ERROR(Append(child));
      ++index_.back();
    }
    index_.pop_back();
    return absl::OkStatus();
  }

  absl::Status AppendNumber(const Json& item) {
    const std::optional<Number> number = ToNumber(item);
    if (!number) return Wrong(item, ", not a number");
    if ((dtype_is_guess_ && std::visit(ChangesInFloat32(), *number)) ||
        !AppendElement(type_.dtype, *number, bytes_)) {
      return Wrong(item,
                   absl::StrCat(", which does not fit ", type_.dtype,
                                dtype_is_guess_ ? "; give a --dtype" : ""));
    }
    return absl::OkStatus();
  }

  struct ChangesInFloat32 {
    bool operator()(double) const { return false; }
    bool operator()(auto integer) const {
      return static_cast<__int128_t>(static_cast<float>(integer)) != integer;
    }
  };

  absl::Status Wrong(const Json& item, std::string_view why) const {
    std::string what = "a JSON object";
    if (item.is_array()) what = absl::StrCat("a list of ", item.size());
    if (item.is_primitive()) what = item.dump();
    if (item.is_string()) what = Quote(item.get_ref<const std::string&>());
    if (index_.empty()) return Invalid("the input is ", what, why);
    return Invalid("item [", absl::StrJoin(index_, ", "), "] is ", what, why);
  }

  const TensorType type_;
  const bool dtype_is_guess_;
  Shape index_;
  std::string bytes_;
};

// The string, comment or word that `text` starts with, or else its first byte.
std::string_view FirstToken(std::string_view text) {
  size_t size = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (size < text.size() && text[size] != text[0]) {
      size += text[size] == '\\' ? 2 : 1;
    }
    ++size;
  } else if (text.starts_with("//")) {
    size = text.find_first_of("\r\n");
  } else if (text.starts_with("/*")) {
    const size_t end = text.find("*/", 2);
    size = end == std::string_view::npos ? end : end + 2;
  } else if (text[0] == '-' || absl::ascii_isalpha(text[0])) {
    while (size < text.size() && absl::ascii_isalpha(text[size])) ++size;
  }
  return text.substr(0, size);
}

bool IsComment(std::string_view token) {
  return token.starts_with("//") ||
         (token.starts_with("/*") && token.ends_with("*/"));
}

std::string_view StandardSpelling(std::string_view token) {
  if (token == "True") return "true";
  if (token == "False") return "false";
  if (token == "NaN" || token == "nan") return R"("NaN")";
  if (token == "Infinity" || token == "inf") return R"("Infinity")";
  if (token == "-Infinity" || token == "-inf") return R"("-Infinity")";
  return token;
}

}  // namespace

std::string ToStandardJson(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  while (!text.empty()) {
    const std::string_view token = FirstToken(text);
    text.remove_prefix(token.size());
    if (IsComment(token)) {
      // Errors keep their lines and columns.
      for (const char c : token) json += c == '\n' ? c : ' ';
    } else {
      json += StandardSpelling(token);
    }
  }
  return json;
}

absl::StatusOr<Json> ParseJson(std::string_view text) {
  try {
    return Json::parse(ToStandardJson(text));
  } catch (const Json::exception& error) {
    // Leaves out the exception's number, and the echo of all that was last
    // read.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    constexpr size_t kMaxLength = 200;
    return Invalid(
        "not JSON: ",
        message.substr(0, std::min(kMaxLength, message.find("; last read"))));
  }
}

absl::StatusOr<Tensor> ParseJsonTensor(std::string_view text,
                                       std::optional<DType> dtype) {
  ABSL_ASSIGN_OR_RETURN(const Json root, ParseJson(text));

  TensorType type;
  const Json* first = &root;
  for (; first->is_array(); first = &first->front()) {
    if (type.shape.size() == kMaxRank) {
      return Invalid("the lists are nested deeper than the limit of ",
                     kMaxRank);
    }
    type.shape.push_back(first->size());
    if (first->empty()) break;
  }
  type.dtype =
      dtype.value_or(first->is_boolean() ? DType::kBool : DType::kFloat32);
  return Flattener(std::move(type), !dtype).Flatten(root);
}

}  // namespace tensord::client
