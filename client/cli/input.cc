#include "client/cli/input.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/elements.h"
#include "client/cli/json.h"
#include "client/cpp/file.h"
#include "client/cpp/npy.h"

namespace tensord::client {
namespace {

std::optional<DType> FindByName(std::string_view name) {
  return FindDType([&](const DTypeInfo& info) {
    return absl::EqualsIgnoreCase(name, info.name) ||
           absl::EqualsIgnoreCase(name, info.inference_name);
  });
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsLiteral(std::string_view argument) {
  double number;
  return absl::StripLeadingAsciiWhitespace(argument).starts_with('[') ||
         absl::SimpleAtod(argument, &number) || argument == "true" ||
         argument == "false";
}

// Of an argument such as "uint8[2,3]"; nothing for any other kind.
absl::StatusOr<std::optional<TensorType>> ParseType(std::string_view argument) {
  const size_t bracket = argument.find('[');
  const std::optional<DType> dtype = FindByName(argument.substr(0, bracket));
  if (!dtype || !argument.ends_with(']') || bracket == std::string_view::npos) {
    return std::nullopt;
  }
  ABSL_ASSIGN_OR_RETURN(Shape shape, ParseIntegers(argument.substr(bracket)));
  return TensorType{*dtype, std::move(shape)};
}

absl::StatusOr<Tensor> ParseFile(std::string file, std::optional<DType> dtype) {
  if (file.empty()) return Invalid("empty");
  if (IsNumpyFile(file)) {
    return ParseNpy(std::move(file),
                    {.opaque_is_bfloat16 = dtype == DType::kBfloat16});
  }
  if (absl::StrContains(file, '\0')) {
    return Invalid("neither .npy nor JSON in UTF-8: it starts with ",
                   Quote(file.substr(0, 8)));
  }
  return ParseJsonTensor(file, dtype);
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> ParseIntegers(std::string_view text) {
  std::vector<int64_t> list;
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(", []()"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &list.emplace_back())) {
      return Invalid(Quote(text), " is not a list of integers such as 1,2");
    }
  }
  return list;
}

absl::StatusOr<Quantization> ParseQuantization(std::string_view text) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(',', 1));
  Quantization result;
  if (!absl::SimpleAtof(parts.first, &result.scale) ||
      !absl::SimpleAtoi(parts.second, &result.zero_point)) {
    return Invalid(Quote(text),
                   " is not a scale and a zero point such as 0.5,128");
  }
  return result;
}

absl::StatusOr<Tensor> ReadInput(const std::string& argument,
                                 std::optional<DType> dtype) {
  if (!Exists(argument)) {
    if (IsLiteral(argument)) return ParseJsonTensor(argument, dtype);
    ABSL_ASSIGN_OR_RETURN(const auto type, ParseType(argument));
    if (type) return RandomTensor(*type);
  }
  ABSL_ASSIGN_OR_RETURN(std::string file, ReadFile(argument));
  absl::StatusOr<Tensor> tensor = ParseFile(std::move(file), dtype);
  if (!tensor.ok()) return WithContext(InputName(argument), tensor.status());
  return tensor;
}

void InputFlags::AddTo(std::vector<Flag>& flags) {
  flags.insert(flags.end(),
               {{"--dtype", "TYPE",
                 "Of a JSON input, by default float32; or bfloat16 for a .npy "
                 "file that holds it",
                 &dtype_},
                {"--shape", "LIST",
                 "Reshape the input first, as to add a batch axis", &shape_},
                {"--quantization", "SCALE,ZERO_POINT",
                 "Of the input's stored values", &quantization_}});
}

absl::StatusOr<Tensor> InputFlags::Read(const std::string& argument) const {
  ABSL_ASSIGN_OR_RETURN(const std::optional<DType> wanted, dtype());
  ABSL_ASSIGN_OR_RETURN(const Tensor input, ReadInput(argument, wanted));
  ABSL_ASSIGN_OR_RETURN(TensorType type, Adjust(input.type()));
  return Tensor::Share(std::move(type), input.bytes(),
                       std::make_shared<Tensor>(input));
}

absl::StatusOr<TensorType> InputFlags::ReadType(
    const std::string& argument) const {
  ABSL_ASSIGN_OR_RETURN(const auto type, ParseType(argument));
  if (type) return Adjust(*type);
  ABSL_ASSIGN_OR_RETURN(const Tensor input, Read(argument));
  return input.type();
}

absl::StatusOr<std::optional<DType>> InputFlags::dtype() const {
  const std::optional<DType> found = FindByName(dtype_);
  if (found || dtype_.empty()) return found;
  return Invalid(
      "--dtype: ", Quote(dtype_), " is not one of ",
      absl::StrJoin(kDTypes, ", ", [](std::string* out, const DTypeInfo& info) {
        *out += info.name;
      }));
}

absl::StatusOr<TensorType> InputFlags::Adjust(TensorType type) const {
  ABSL_ASSIGN_OR_RETURN(const std::optional<DType> wanted, dtype());
  if (wanted && wanted != type.dtype) {
    return Invalid("--dtype is ", *wanted, ", but the input holds ", type.dtype,
                   "; convert it before saving it");
  }
  if (!shape_.empty()) {
    const absl::StatusOr<Shape> shape = ParseIntegers(shape_);
    ABSL_RETURN_IF_ERROR(WithContext("--shape", shape.status()));
    if (ByteSize({type.dtype, *shape}) != ByteSize(type)) {
      return Invalid("--shape: ", Quote(shape_),
                     " does not hold the elements of ", ToString(type));
    }
    type.shape = *shape;
  }
  if (!quantization_.empty()) {
    const absl::StatusOr<Quantization> parsed =
        ParseQuantization(quantization_);
    ABSL_RETURN_IF_ERROR(WithContext("--quantization", parsed.status()));
    type.quantization = *parsed;
  }
  return type;
}

}  // namespace tensord::client
