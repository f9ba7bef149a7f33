#include "client/cpp/tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord::client {

static_assert(std::endian::native == std::endian::little,
              "Elements go on the wire as they lie in memory.");

namespace {

absl::StatusOr<std::vector<std::string_view>> SplitStrings(
    std::string_view bytes, int64_t count) {
  std::vector<std::string_view> strings;
  for (uint32_t length; bytes.size() >= sizeof(length);) {
    std::memcpy(&length, bytes.data(), sizeof(length));
    if (length > bytes.size() - sizeof(length)) break;
    strings.push_back(bytes.substr(sizeof(length), length));
    bytes.remove_prefix(sizeof(length) + length);
  }
  if (bytes.empty() && strings.size() == count) return strings;
  return absl::InvalidArgumentError(absl::StrCat(
      "the bytes are not ", count, " strings, each after its length"));
}

}  // namespace

std::string ToString(const TensorType& type) {
  std::string text =
      absl::StrCat(type.dtype, "[", absl::StrJoin(type.shape, ", "), "]");
  if (type.quantization) {
    absl::StrAppend(&text, ", scale ", type.quantization->scale,
                    ", zero point ", type.quantization->zero_point);
  }
  return text;
}

absl::StatusOr<int64_t> ByteSize(const TensorType& type) {
  if (type.shape.size() > kMaxRank) {
    return absl::InvalidArgumentError(absl::StrCat(
        "rank ", type.shape.size(), " is above the limit of ", kMaxRank));
  }
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  int64_t elements = 1;
  for (const int64_t length : type.shape) {
    if (length < 0 || length > kMaxElements / elements) {
      return absl::InvalidArgumentError(absl::StrCat(
          ToString(type), length < 0 ? " has a negative length"
                                     : " has more than 2^56 elements"));
    }
    elements *= std::max<int64_t>(length, 1);
  }
  const bool empty = std::ranges::count(type.shape, 0) > 0;
  return empty ? 0 : elements * Info(type.dtype).width;
}

absl::StatusOr<Tensor> Tensor::FromBytes(TensorType type, std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  const std::string_view view = *owner;
  return Share(std::move(type), view, std::move(owner));
}

absl::StatusOr<Tensor> Tensor::Share(TensorType type, std::string_view bytes,
                                     std::shared_ptr<const void> owner) {
  ABSL_ASSIGN_OR_RETURN(const int64_t size, ByteSize(type));
  if (type.dtype == DType::kBytes) {
    ABSL_RETURN_IF_ERROR(SplitStrings(bytes, size).status());
  } else if (size != bytes.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        ToString(type), " takes ", size, " bytes, not ", bytes.size()));
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % Info(type.dtype).width != 0) {
    auto copy =
        std::make_shared<const std::vector<char>>(bytes.begin(), bytes.end());
    bytes = {copy->data(), copy->size()};
    owner = std::move(copy);
  }
  Tensor tensor;
  tensor.type_ = std::move(type);
  tensor.bytes_ = bytes;
  tensor.owner_ = std::move(owner);
  return tensor;
}

absl::StatusOr<Tensor> Tensor::FromStrings(
    absl::Span<const std::string_view> strings) {
  std::string bytes;
  for (const std::string_view string : strings) {
    if (bytes.size() + string.size() > kMaxBytes)
      return absl::ResourceExhaustedError("the strings take more than 2 GiB");
    const auto length = static_cast<uint32_t>(string.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof(length))
        .append(string);
  }
  return FromBytes({DType::kBytes, {std::ssize(strings)}}, std::move(bytes));
}

int64_t Tensor::size() const {
  return std::accumulate(shape().begin(), shape().end(), int64_t{1},
                         std::multiplies());
}

absl::StatusOr<std::vector<std::string_view>> Tensor::strings() const {
  if (dtype() != DType::kBytes) return WrongType(DType::kBytes);
  return SplitStrings(bytes_, size());
}

absl::Status Tensor::WrongType(DType wanted) const {
  return absl::InvalidArgumentError(
      absl::StrCat("the elements are ", dtype(), ", not ", wanted));
}

}  // namespace tensord::client
