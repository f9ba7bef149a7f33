// Reads a mix of requests.

#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/json.h"
#include "client/cli/load/workload.h"
#include "client/cpp/file.h"
#include "nlohmann/json.hpp"

namespace tensord::client::load {
namespace {

using Json = nlohmann::json;

// Deeper than any request, and shallow enough for Json::dump, which recurses.
constexpr int kMaxDepth = 100;

bool IsTooDeep(const Json& value, int depth = 0) {
  if (!value.is_structured()) return false;
  if (depth == kMaxDepth) return true;
  for (const Json& child : value) {
    if (IsTooDeep(child, depth + 1)) return true;
  }
  return false;
}

// A string as it would be typed on the command line; anything else as JSON.
std::string ToArgument(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

absl::Status SetField(const std::string& key, const Json& value,
                      RequestSpec& spec) {
  if (key == "name") {
    spec.name = ToArgument(value);
  } else if (key == "weight") {
    spec.weight = value.is_number() ? value.get<double>() : 0;
    if (spec.weight <= 0 || spec.weight > 1e9) {
      return Invalid("weight: ", Quote(value.dump()),
                     " is not a number above 0 and up to 1e9");
    }
  } else if (key == "request") {
    spec.json = value.dump();
  } else if (key == "steps") {
    spec.steps = {ToArgument(value)};
  } else if (key == "model") {
    spec.model = ToArgument(value);
  } else if (key == "input") {
    spec.inputs.push_back(ToArgument(value));
  } else if (key == "inputs") {
    if (!value.is_object()) return Invalid("inputs: not an object of names");
    for (auto input = value.begin(); input != value.end(); ++input) {
      spec.inputs.push_back(input.key() + "=" + ToArgument(*input));
    }
  } else if (key == "expect") {
    spec.expect = ToArgument(value);
  } else {
    return Invalid(Quote(key),
                   " is not one of name, weight, request, steps, model, "
                   "input, inputs, expect");
  }
  return absl::OkStatus();
}

absl::Status ParseLine(std::string_view line, RequestSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(const Json object, ParseJson(line));
  if (!object.is_object()) return Invalid("not a JSON object");
  if (IsTooDeep(object)) return Invalid("nested deeper than ", kMaxDepth);
  for (auto field = object.begin(); field != object.end(); ++field) {
    ABSL_RETURN_IF_ERROR(SetField(field.key(), *field, spec));
  }
  const bool has_json = !spec.json.empty(), has_steps = !spec.steps.empty(),
             has_model = !spec.model.empty();
  if (has_json + has_steps + has_model != 1 ||
      (!has_model && spec.inputs.size() != (has_steps ? 1 : 0))) {
    return Invalid(
        "needs either a request, or an input and steps, or a model and inputs");
  }
  if (spec.name.empty()) spec.name = has_model ? spec.model : "steps";
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<RequestSpec>> ReadMixFile(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  std::vector<RequestSpec> specs;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    RequestSpec& spec = specs.emplace_back();
    spec.origin = absl::StrCat(InputName(path), ":", number);
    ABSL_RETURN_IF_ERROR(WithContext(spec.origin, ParseLine(line, spec)));
  }
  if (specs.empty()) return Invalid(InputName(path), ": holds no requests");
  return specs;
}

}  // namespace tensord::client::load
