#include "server/formats/onnx/tensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/file.h"
#include "server/formats/common/model.h"

namespace tensord::formats::onnx_format {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little);

absl::Status CheckSize(const TensorType& type, std::string_view unit,
                       int64_t needed, int64_t given) {
  if (given == needed) return absl::OkStatus();
  return Invalid(ToString(type), " needs ", needed, " ", unit, " but has ",
                 given);
}

// A narrow element is the low bytes of its entry, even a 16-bit float.
template <typename Entries>
absl::StatusOr<Constant> FromEntries(const TensorType& type,
                                     const Entries& entries) {
  ABSL_RETURN_IF_ERROR(
      CheckSize(type, "elements", type.elements(), entries.size()));
  const int width = Width(type.dtype);
  return Constant(type, [&](std::byte* out) {
    for (const auto& entry : entries) {
      std::memcpy(out, &entry, width);
      out += width;
    }
  });
}

// The file that `location` names, once every link has been followed.
absl::StatusOr<fs::path> Confine(const fs::path& folder,
                                 const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Invalid("the location is not a file's name");
  }
  const auto leaves = [](const fs::path& path) {
    return path.empty() || path.is_absolute() || *path.begin() == "..";
  };
  if (leaves(fs::path(location).lexically_normal())) {
    return Invalid("it lies outside the model's folder");
  }
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  fs::path file;
  if (!error) file = fs::canonical(root / location, error);
  if (error) return absl::NotFoundError(error.message());
  if (leaves(file.lexically_relative(root))) {
    return Invalid("a symbolic link leads outside the model's folder");
  }
  return file;
}

}  // namespace

std::optional<DType> ToDType(int64_t code) {
  // In the order of kAllDTypes.
  constexpr int kCodes[] = {
      TensorProto::BOOL,    TensorProto::UINT8,  TensorProto::UINT16,
      TensorProto::UINT32,  TensorProto::UINT64, TensorProto::INT8,
      TensorProto::INT16,   TensorProto::INT32,  TensorProto::INT64,
      TensorProto::FLOAT16, TensorProto::FLOAT,  TensorProto::DOUBLE,
      TensorProto::BFLOAT16};
  const int* found = std::ranges::find(kCodes, code);
  if (found == std::end(kCodes)) return std::nullopt;
  return kAllDTypes[found - kCodes];
}

absl::StatusOr<Constant> TensorReader::Read(const TensorProto& tensor) {
  const std::optional<DType> dtype = ToDType(tensor.data_type());
  if (!dtype) return Invalid("it has no element type");
  const TensorType type{*dtype, {tensor.dims().begin(), tensor.dims().end()}};
  ABSL_RETURN_IF_ERROR(Validate(type));

  if (tensor.data_location() == TensorProto::EXTERNAL) {
    return ReadExternal(tensor, type);
  }
  if (const std::string_view raw = tensor.raw_data(); !raw.empty()) {
    ABSL_RETURN_IF_ERROR(CheckSize(type, "bytes", type.bytes(), raw.size()));
    return Constant(type, [&](std::byte* out) {
      std::memcpy(out, raw.data(), raw.size());
    });
  }
  switch (*dtype) {
    case DType::kFloat32:
      return FromEntries(type, tensor.float_data());
    case DType::kFloat64:
      return FromEntries(type, tensor.double_data());
    case DType::kInt64:
      return FromEntries(type, tensor.int64_data());
    case DType::kUint32:
    case DType::kUint64:
      return FromEntries(type, tensor.uint64_data());
    default:
      return FromEntries(type, tensor.int32_data());
  }
}

absl::StatusOr<Constant> TensorReader::ReadExternal(const TensorProto& tensor,
                                                    const TensorType& type) {
  std::string location;
  int64_t offset = 0, length = type.bytes();
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return Invalid("external data: the ", entry.key(), " ",
                     Quote(entry.value()), " is not a number of bytes");
    }
  }
  ABSL_RETURN_IF_ERROR(CheckSize(type, "bytes", type.bytes(), length));
  bytes_ = SaturatingAdd(bytes_, length);
  ABSL_RETURN_IF_ERROR(
      CheckLimit("bytes with external data", bytes_, kMaxModelBytes));

  const std::string label =
      absl::StrCat("external data ", Quote(location), ": ");
  ABSL_ASSIGN_OR_RETURN(const fs::path file, Confine(folder_, location),
                        _.SetPrepend() << label);
  ABSL_ASSIGN_OR_RETURN(const int64_t size, FileSize(file));
  if (offset > size - length) {
    return Invalid(label, "the file is truncated: it has ", size,
                   " bytes, but ", length, " are needed from ", offset, " on");
  }
  absl::Status read;
  Constant constant(type, [&](std::byte* out) {
    read = ReadPart(file, offset,
                    absl::MakeSpan(reinterpret_cast<char*>(out), length));
  });
  ABSL_RETURN_IF_ERROR(read);
  return constant;
}

}  // namespace tensord::formats::onnx_format
