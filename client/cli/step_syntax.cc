#include "client/cli/step_syntax.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/input.h"
#include "client/cli/json.h"
#include "client/cpp/file.h"
#include "google/protobuf/json/json.h"

namespace tensord::client {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// "LOG_SUM" and "log_sum" are both typed as "log-sum".
std::string Spelling(std::string_view name) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"_", "-"}}));
}

const FieldDescriptor* FindField(const Message& message,
                                 std::string_view name) {
  return message.GetDescriptor()->FindFieldByName(
      absl::StrReplaceAll(Spelling(name), {{"-", "_"}}));
}

// "arg-max" may also be typed as "argmax".
const google::protobuf::EnumValueDescriptor* FindValue(
    const google::protobuf::EnumDescriptor& type, std::string_view name) {
  const auto letters = [](std::string_view text) {
    return absl::StrReplaceAll(Spelling(text), {{"-", ""}});
  };
  for (int i = 0; i < type.value_count(); ++i) {
    if (letters(type.value(i)->name()) == letters(name)) return type.value(i);
  }
  // What other libraries call them.
  static constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"avg", "AVERAGE"},  {"avg", "MEAN"},        {"mean", "AVERAGE"},
      {"average", "MEAN"}, {"same", "SAME_UPPER"}, {"replicate", "EDGE"},
      {"circular", "WRAP"}};
  for (const auto& [alias, ours] : kAliases) {
    const auto* const value = type.FindValueByName(ours);
    if (value != nullptr && alias == letters(name)) return value;
  }
  return nullptr;
}

std::string FieldNames(const Message& message) {
  std::vector<std::string> names(message.GetDescriptor()->field_count());
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = Spelling(message.GetDescriptor()->field(i)->name());
  }
  return absl::StrJoin(names, ", ");
}

std::string ValueNames(const google::protobuf::EnumDescriptor& type,
                       std::string_view separator) {
  std::vector<std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    const std::string_view name = type.value(i)->name();
    if (!name.ends_with("UNSPECIFIED")) names.push_back(Spelling(name));
  }
  return absl::StrJoin(names, separator);
}

const FieldDescriptor& OperationField(const v1::Step& step) {
  return *v1::Step::descriptor()->FindFieldByNumber(step.op_case());
}

Message& Operation(v1::Step& step) {
  return *v1::Step::GetReflection()->MutableMessage(&step,
                                                    &OperationField(step));
}

absl::Status SetScalar(v1::Scalar& scalar, std::string_view text) {
  if (int64_t integer; absl::SimpleAtoi(text, &integer)) {
    scalar.set_integer(integer);
  } else if (uint64_t large; absl::SimpleAtoi(text, &large)) {
    scalar.set_unsigned_integer(large);
  } else if (double real; absl::SimpleAtod(text, &real)) {
    scalar.set_real(real);
  } else if (bool truth; absl::SimpleAtob(text, &truth)) {
    scalar.set_integer(truth);
  } else {
    return Invalid(Quote(text), " is not a number");
  }
  return absl::OkStatus();
}

absl::Status SetField(Message& message, const FieldDescriptor& field,
                      std::string_view text) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field.is_repeated()) {
    ABSL_ASSIGN_OR_RETURN(const auto list, ParseIntegers(text));
    reflection.ClearField(&message, &field);
    for (const int64_t item : list) reflection.AddInt64(&message, &field, item);
  } else if (const auto* type = field.enum_type()) {
    const auto* value = FindValue(*type, text);
    if (value == nullptr) {
      return Invalid(Quote(text), " is not one of ", ValueNames(*type, ", "));
    }
    reflection.SetEnum(&message, &field, value);
  } else if (field.type() == FieldDescriptor::TYPE_BOOL) {
    bool truth = true;
    if (!text.empty() && !absl::SimpleAtob(text, &truth)) {
      return Invalid(Quote(text), " is not true or false");
    }
    reflection.SetBool(&message, &field, truth);
  } else if (field.type() == FieldDescriptor::TYPE_DOUBLE) {
    double real;
    if (!absl::SimpleAtod(text, &real)) {
      return Invalid(Quote(text), " is not a number");
    }
    reflection.SetDouble(&message, &field, real);
  } else if (field.message_type() == v1::Scalar::descriptor()) {
    return SetScalar(google::protobuf::DynamicCastMessage<v1::Scalar>(
                         *reflection.MutableMessage(&message, &field)),
                     text);
  } else {
    ABSL_ASSIGN_OR_RETURN(const Quantization parsed, ParseQuantization(text));
    auto& quantization = google::protobuf::DynamicCastMessage<v1::Quantization>(
        *reflection.MutableMessage(&message, &field));
    quantization.set_scale(parsed.scale);
    quantization.set_zero_point(parsed.zero_point);
  }
  return absl::OkStatus();
}

bool IsJson(std::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return text.starts_with('[') || text.starts_with('{');
}

absl::Status AppendJson(std::string_view text, std::vector<v1::Step>& steps) {
  const std::string json =
      ToStandardJson(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  const bool list = absl::StripLeadingAsciiWhitespace(json).starts_with('[');
  v1::RunRequest request;
  ABSL_RETURN_IF_ERROR(ParseMessage(
      absl::StrCat(R"({"steps":)", list ? "" : "[", json, list ? "}" : "]}"),
      request));
  steps.insert(steps.end(), request.steps().begin(), request.steps().end());
  return absl::OkStatus();
}

// A word starts a step, or sets an option of the last one.
absl::Status AppendWord(std::string_view word, std::vector<v1::Step>& steps) {
  const absl::StatusOr<v1::Step> step = NewStep(word);
  if (step.ok() || steps.empty() ||
      steps.back().op_case() == v1::Step::OP_NOT_SET) {
    ABSL_ASSIGN_OR_RETURN(steps.emplace_back(), step);
    return absl::OkStatus();
  }
  const std::pair<std::string_view, std::string_view> option =
      absl::StrSplit(absl::StripPrefix(word, "--"), absl::MaxSplits('=', 1));
  return SetOption(steps.back(), option.first, option.second);
}

}  // namespace

absl::StatusOr<std::vector<v1::Step>> ParseSteps(Arguments arguments) {
  std::vector<v1::Step> steps;
  for (const std::string& argument : arguments) {
    if (IsJson(argument)) {
      ABSL_RETURN_IF_ERROR(AppendJson(argument, steps));
    } else if (absl::EndsWithIgnoreCase(argument, ".json")) {
      ABSL_ASSIGN_OR_RETURN(const std::string file, ReadFile(argument));
      ABSL_RETURN_IF_ERROR(WithContext(argument, AppendJson(file, steps)));
    } else {
      const std::string words = absl::StrReplaceAll(argument, {{", ", ","}});
      for (const std::string_view word : absl::StrSplit(
               words, absl::ByAsciiWhitespace(), absl::SkipEmpty())) {
        ABSL_RETURN_IF_ERROR(AppendWord(word, steps));
      }
    }
  }
  return steps;
}

absl::StatusOr<v1::Step> NewStep(std::string_view name) {
  v1::Step step;
  const FieldDescriptor* field = FindField(step, name);
  if (field == nullptr) {
    return Invalid(Quote(name), " is not one of the steps ", FieldNames(step));
  }
  v1::Step::GetReflection()->MutableMessage(&step, field);
  return step;
}

absl::Status SetOption(v1::Step& step, std::string_view name,
                       std::string_view value) {
  const std::string_view step_name = OperationField(step).name();
  Message& operation = Operation(step);
  const FieldDescriptor* field = FindField(operation, name);
  if (field == nullptr) {
    return Invalid(Quote(name), " is neither a step nor one of ", step_name,
                   "'s options: ", FieldNames(operation));
  }
  if (value.empty() && field->type() != FieldDescriptor::TYPE_BOOL) {
    return Invalid(step_name, " ", name, " needs a value, as in ", name, "=",
                   ValueName(step, name));
  }
  return WithContext(absl::StrCat(step_name, " ", name),
                     SetField(operation, *field, value));
}

std::string ValueName(v1::Step step, std::string_view option) {
  const FieldDescriptor& field = *FindField(Operation(step), option);
  if (field.is_repeated()) return "LIST";
  if (field.enum_type() != nullptr) return ValueNames(*field.enum_type(), "|");
  if (field.type() == FieldDescriptor::TYPE_BOOL) return "";
  return field.message_type() == v1::Quantization::descriptor()
             ? "SCALE,ZERO_POINT"
             : "NUMBER";
}

absl::Status ParseMessage(std::string_view json, Message& message) {
  // JavaScript writes NaN and the infinities as null, which Protobuf would take
  // for a number that is not given: a pad would fill with 0.
  std::string dense(json);
  std::erase_if(dense, absl::ascii_isspace);
  if (absl::StrContains(dense, R"("real":null)")) {
    return Invalid(
        "real: null is not a number; write NaN, Infinity or -Infinity");
  }
  google::protobuf::json::ParseOptions options;
  options.case_insensitive_enum_parsing = true;
  return google::protobuf::json::JsonStringToMessage(json, &message, options);
}

}  // namespace tensord::client
