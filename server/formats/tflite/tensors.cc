#include "server/formats/tflite/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace tensord::formats::tflite_format {
namespace {

std::optional<DType> ToDType(file::TensorType type) {
  using enum file::TensorType;
  constexpr std::pair<file::TensorType, DType> kTypes[] = {
      {BOOL, DType::kBool},         {UINT8, DType::kUint8},
      {UINT16, DType::kUint16},     {UINT32, DType::kUint32},
      {UINT64, DType::kUint64},     {INT8, DType::kInt8},
      {INT16, DType::kInt16},       {INT32, DType::kInt32},
      {INT64, DType::kInt64},       {FLOAT16, DType::kFloat16},
      {FLOAT32, DType::kFloat32},   {FLOAT64, DType::kFloat64},
      {BFLOAT16, DType::kBfloat16},
  };
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

// Writers put records of quantization on other types too, which mean nothing.
bool IsQuantizable(const file::Tensor& tensor) {
  using enum file::TensorType;
  const file::TensorType type = tensor.type();
  return type == UINT8 || type == INT8 || type == INT16;
}

bool IsPerChannel(const file::Tensor& tensor) {
  return tensor.quantization() != nullptr &&
         SizeOf(tensor.quantization()->scale()) > 1;
}

// The verifier vouches only for an alignment of 4.
int64_t ZeroPoint(const file::Quantization& record, size_t index) {
  int64_t zero_point = 0;
  if (index < SizeOf(record.zero_point())) {
    std::memcpy(&zero_point,
                record.zero_point()->Data() + index * sizeof zero_point,
                sizeof zero_point);
  }
  return zero_point;
}

void NoteUnsupportedQuantization(const file::Tensor& tensor,
                                 Unsupported& unsupported) {
  const file::Quantization* record = tensor.quantization();
  if (record == nullptr) return;
  if (IsPerChannel(tensor) && !IsQuantizable(tensor)) {
    unsupported.Add("quantization per channel of a type over 16 bits");
  }
  if (record->details_type() != 0) {
    unsupported.Add("blockwise, multi-axis or custom quantization");
  }
}

absl::StatusOr<std::optional<Quantization>> ReadQuantization(
    const file::Tensor& tensor, DType dtype) {
  if (tensor.quantization() == nullptr ||
      SizeOf(tensor.quantization()->scale()) == 0) {
    return std::nullopt;
  }
  const file::Quantization& record = *tensor.quantization();
  const float scale = record.scale()->Get(0);
  if (scale == 0) {
    return std::nullopt;  // How TFLite says "not quantized".
  }
  const int64_t zero_point = ZeroPoint(record, 0);
  if (!std::in_range<int32_t>(zero_point)) {
    return Invalid("quantization.zero_point: ", zero_point, " does not fit ",
                   dtype);
  }
  if (!std::isfinite(scale)) {
    return Invalid("quantization.scale: ", scale, " must be finite and not 0");
  }
  return Quantization{scale, static_cast<int32_t>(zero_point)};
}

absl::StatusOr<ChannelQuantization> ReadChannels(
    const file::Quantization& record, DType dtype) {
  const int64_t count = record.scale()->size();
  const int64_t given = SizeOf(record.zero_point());
  if (given > 1 && given != count) {
    return Invalid("quantization.zero_point: has ", given, " entries for ",
                   count, " scales");
  }
  for (const float scale : *record.scale()) {
    if (std::isfinite(scale)) continue;
    return Invalid("quantization.scale: ", scale, " must be finite");
  }
  const Constant scales({DType::kFloat32, {count}}, [&](std::byte* out) {
    std::memcpy(out, record.scale()->Data(), count * sizeof(float));
  });
  absl::Status fits;
  const Constant zero_points({dtype, {count}}, [&](std::byte* out) {
    for (int64_t i = 0; i < count && fits.ok(); ++i) {
      fits = StoreScalar(ZeroPoint(record, given > 1 ? i : 0), dtype,
                         out + i * Width(dtype));
    }
  });
  ABSL_RETURN_IF_ERROR(fits).SetPrepend() << "quantization.zero_point: ";
  return ChannelQuantization{record.axis(), scales, zero_points};
}

}  // namespace

void NoteUnsupported(const file::Tensor& tensor, Unsupported& unsupported) {
  if (!ToDType(tensor.type())) {
    const std::string_view name = file::EnumNameTensorType(tensor.type());
    unsupported.Add(
        name.empty()
            ? absl::StrCat("type number ", +static_cast<int8_t>(tensor.type()))
            : absl::StrCat("type ", name));
  }
  if (IsQuantizable(tensor)) NoteUnsupportedQuantization(tensor, unsupported);
  if (tensor.is_variable()) unsupported.Add("variable tensors");
  if (tensor.sparsity() != nullptr) unsupported.Add("sparse tensors");
  if (tensor.external_buffer() != 0) unsupported.Add("external buffers");
}

absl::StatusOr<std::optional<Quantization>> WideQuantization(
    const SubgraphTensor& tensor) {
  if (!IsInteger(tensor.dtype) || IsQuantizable(*tensor.source)) {
    return std::nullopt;
  }
  Unsupported unsupported;
  NoteUnsupportedQuantization(*tensor.source, unsupported);
  ABSL_RETURN_IF_ERROR(unsupported.status());
  return ReadQuantization(*tensor.source, tensor.dtype);
}

absl::StatusOr<std::optional<Dims>> DeclaredShape(const file::Tensor& tensor) {
  const bool dynamic = SizeOf(tensor.shape_signature()) > 0;
  ABSL_ASSIGN_OR_RETURN(
      Dims shape,
      ReadList("rank", dynamic ? tensor.shape_signature() : tensor.shape(),
               kMaxRank));
  if (shape.empty() && !tensor.has_rank()) return std::nullopt;
  return shape;
}

absl::StatusOr<SubgraphTensor> TensorReader::Read(const file::Tensor& tensor) {
  SubgraphTensor result{
      .source = &tensor,
      .dtype = ToDType(tensor.type()).value_or(DType::kFloat32)};
  if (IsQuantizable(tensor) && IsPerChannel(tensor)) {
    scales_ += tensor.quantization()->scale()->size();
    ABSL_RETURN_IF_ERROR(CheckLimit("tensors' scales", scales_, kMaxScales));
    ABSL_ASSIGN_OR_RETURN(result.channels,
                          ReadChannels(*tensor.quantization(), result.dtype));
  } else if (IsQuantizable(tensor)) {
    ABSL_ASSIGN_OR_RETURN(result.quantization,
                          ReadQuantization(tensor, result.dtype));
    ABSL_RETURN_IF_ERROR(
        Validate(TensorType{result.dtype, {}, result.quantization}));
  }
  ABSL_ASSIGN_OR_RETURN(Dims shape, ReadList("rank", tensor.shape(), kMaxRank));
  ABSL_ASSIGN_OR_RETURN(const std::string_view data, Buffer(tensor.buffer()));
  if (data.empty() && std::ranges::count(shape, 0) == 0) return result;

  TensorType type{result.dtype, std::move(shape), result.quantization};
  ABSL_RETURN_IF_ERROR(Validate(type));
  if (type.bytes() != std::ssize(data)) {
    return Invalid("its buffer has ", data.size(), " bytes, but ",
                   ToString(type), " needs ", type.bytes());
  }
  ABSL_ASSIGN_OR_RETURN(result.constant, Share(std::move(type), data));
  return result;
}

absl::StatusOr<std::string_view> TensorReader::Buffer(uint32_t index) const {
  if (index == 0) return std::string_view();
  if (index >= SizeOf(model_.buffers())) {
    return Invalid("buffer: ", index, " is not below the number of buffers, ",
                   SizeOf(model_.buffers()));
  }
  return FindBuffer(*model_.buffers()->Get(index), bytes_);
}

absl::StatusOr<Constant> TensorReader::Share(TensorType type,
                                             std::string_view data) {
  const std::pair key(data.data(), data.size());
  if (const auto found = constants_.find(key); found != constants_.end()) {
    return found->second.As(std::move(type));
  }
  used_ += data.size();
  if (used_ > bytes_.size()) return Invalid("its buffer overlaps another");
  const auto* elements = reinterpret_cast<const std::byte*>(data.data());
  const bool in_place =
      !data.empty() &&
      reinterpret_cast<uintptr_t>(elements) % Width(type.dtype) == 0;
  Constant constant =
      in_place
          ? Constant(type, std::shared_ptr<const std::byte[]>(file_, elements))
          : Constant(type, [&](std::byte* out) {
              std::copy_n(elements, data.size(), out);
            });
  constants_.emplace(key, constant);
  return constant;
}

}  // namespace tensord::formats::tflite_format
