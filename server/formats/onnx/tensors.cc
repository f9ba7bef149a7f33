#include "server/formats/onnx/tensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/file.h"
#include "server/formats/common/model.h"
#include "server/formats/onnx/external_data.h"

namespace tensord::formats::onnx_format {
namespace {

using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little);

absl::StatusOr<TensorType> TypeOfProto(const TensorProto& tensor) {
  const std::optional<DType> dtype = ToDType(tensor.data_type());
  if (!dtype) return Invalid("it has no element type");
  TensorType type{*dtype, {tensor.dims().begin(), tensor.dims().end()}};
  ABSL_RETURN_IF_ERROR(Validate(type));
  return type;
}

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

absl::StatusOr<Constant> FromFile(const TensorType& type, const InputFile& file,
                                  int64_t offset) {
  absl::Status read;
  Constant constant(type, [&](std::byte* out) {
    read = file.Read(
        offset, absl::MakeSpan(reinterpret_cast<char*>(out), type.bytes()));
  });
  ABSL_RETURN_IF_ERROR(read);
  return constant;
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

absl::Status TensorProtoReader::Expect(const onnx::GraphProto& graph) {
  int64_t bytes = 0;
  for (const TensorProto& tensor : graph.initializer()) {
    if (tensor.data_location() != TensorProto::EXTERNAL) continue;
    const absl::StatusOr<TensorType> type = TypeOfProto(tensor);
    if (type.ok()) bytes = SaturatingAdd(bytes, type->bytes());
  }
  return CountUpTo(bytes);
}

absl::StatusOr<Constant> TensorProtoReader::Read(const TensorProto& tensor) {
  if (const auto found = read_.find(&tensor); found != read_.end()) {
    return found->second;
  }
  ABSL_ASSIGN_OR_RETURN(Constant constant, ReadAnew(tensor));
  read_.emplace(&tensor, constant);
  return constant;
}

absl::StatusOr<Constant> TensorProtoReader::ReadAnew(
    const TensorProto& tensor) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, TypeOfProto(tensor));
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    return ReadExternal(tensor, type);
  }
  if (const std::string_view raw = tensor.raw_data(); !raw.empty()) {
    ABSL_RETURN_IF_ERROR(CheckSize(type, "bytes", type.bytes(), raw.size()));
    return Constant(type, [&](std::byte* out) {
      std::memcpy(out, raw.data(), raw.size());
    });
  }
  if (const std::optional<FileRange> range = FindSkipped(tensor, type.dtype)) {
    ABSL_RETURN_IF_ERROR(CheckSize(type, "bytes", type.bytes(), range->size));
    return FromFile(type, model_, range->offset);
  }
  switch (type.dtype) {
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

std::optional<FileRange> TensorProtoReader::FindSkipped(
    const TensorProto& tensor, DType dtype) const {
  auto found = skipped_.find({&tensor, TensorProto::kRawDataFieldNumber});
  if (found == skipped_.end() && dtype == DType::kFloat32) {
    found = skipped_.find({&tensor, TensorProto::kFloatDataFieldNumber});
  } else if (found == skipped_.end() && dtype == DType::kFloat64) {
    found = skipped_.find({&tensor, TensorProto::kDoubleDataFieldNumber});
  }
  if (found == skipped_.end()) return std::nullopt;
  return found->second;
}

absl::StatusOr<Constant> TensorProtoReader::ReadExternal(
    const TensorProto& tensor, const TensorType& type) {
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
  external_bytes_ = SaturatingAdd(external_bytes_, length);
  ABSL_RETURN_IF_ERROR(CountUpTo(external_bytes_));

  const std::string label =
      absl::StrCat("external data ", Quote(location), ": ");
  if (!external_ || location != location_) {
    ABSL_ASSIGN_OR_RETURN(std::filesystem::path path,
                          FindExternalData(model_.path(), location),
                          _.SetPrepend() << label);
    ABSL_ASSIGN_OR_RETURN(external_, InputFile::Open(std::move(path)));
    location_ = location;
  }
  const int64_t size = external_.value().size();
  if (offset > size - length) {
    return Invalid(label, "the file is truncated: it has ", size,
                   " bytes, but ", length, " are needed from ", offset, " on");
  }
  return FromFile(type, external_.value(), offset);
}

absl::Status TensorProtoReader::CountUpTo(int64_t bytes) {
  if (bytes <= counted_bytes_) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(
      CheckLimit("bytes of external data", bytes, kMaxExternalBytes));
  return Charge(account_, bytes - std::exchange(counted_bytes_, bytes));
}

}  // namespace tensord::formats::onnx_format
