#include "server/frontends/grpc/wire/elements.h"

#include <bit>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/scalar.h"

namespace tensord::wire {
namespace {

using enum Elements::Encoding;

static_assert(std::endian::native == std::endian::little);

// 0 for varints and raw bytes.
int FixedWidth(Elements::Encoding encoding) {
  if (encoding == kDouble) return 8;
  return encoding == kFloat ? 4 : 0;
}

template <typename T>
Scalar TakeFixed(View& chunk) {
  T value;
  chunk.Take(sizeof(T)).CopyTo(&value);
  return double{value};
}

std::optional<Scalar> TakeNumber(Elements::Encoding encoding, View& chunk) {
  if (encoding == kDouble) return TakeFixed<double>(chunk);
  if (encoding == kFloat) return TakeFixed<float>(chunk);
  const std::optional<uint64_t> value = chunk.TakeVarint();
  if (!value) return std::nullopt;
  return encoding == kSigned ? Scalar(static_cast<int64_t>(*value))
                             : Scalar(*value);
}

absl::Status WrongCount(int64_t count, std::string_view unit,
                        const TensorType& type, int64_t wanted) {
  return absl::InvalidArgumentError(absl::StrCat(
      "holds ", count, " ", unit, ", but ", ToString(type), " takes ", wanted));
}

}  // namespace

Elements Elements::Raw(View bytes) {
  Elements elements;
  elements.chunks_ = {bytes};
  elements.bytes_ = static_cast<int64_t>(bytes.size());
  return elements;
}

absl::Status Elements::Append(const Field& field, HeaderAllowance& allowance) {
  const int width = FixedWidth(encoding_);
  const Type single = width == 0
                          ? Type::kVarint
                          : (width == 8 ? Type::kFixed64 : Type::kFixed32);
  if ((field.type != Type::kBytes && field.type != single) ||
      (width != 0 && field.payload.size() % width != 0)) {
    return Malformed();
  }
  ABSL_RETURN_IF_ERROR(allowance.SpendOnTag(field));
  chunks_.push_back(field.payload);
  bytes_ += static_cast<int64_t>(field.payload.size());
  return absl::OkStatus();
}

absl::Status Elements::CheckCount(const TensorType& type) const {
  if (encoding_ == kRaw && bytes_ != type.bytes()) {
    return WrongCount(bytes_, "bytes", type, type.bytes());
  }
  const int width = FixedWidth(encoding_);
  if (width != 0 && bytes_ / width != type.elements()) {
    return WrongCount(bytes_ / width, "numbers", type, type.elements());
  }
  return absl::OkStatus();
}

absl::Status Elements::Read(const TensorType& type, std::byte* out) const {
  ABSL_RETURN_IF_ERROR(CheckCount(type));
  if (encoding_ == kRaw ||
      (encoding_ == kFloat && type.dtype == DType::kFloat32) ||
      (encoding_ == kDouble && type.dtype == DType::kFloat64)) {
    for (const View& chunk : chunks_) {
      chunk.CopyTo(out);
      out += chunk.size();
    }
    return absl::OkStatus();
  }
  const int64_t wanted = type.elements();
  int64_t count = 0;
  for (View chunk : chunks_) {
    for (; !chunk.empty(); ++count) {
      const std::optional<Scalar> number = TakeNumber(encoding_, chunk);
      if (!number) return absl::InvalidArgumentError("ends inside a number");
      if (count >= wanted) continue;
      ABSL_RETURN_IF_ERROR(
          StoreScalar(*number, type.dtype, out + count * Width(type.dtype)))
              .SetPrepend()
          << "at index " << count << ", ";
    }
  }
  return count == wanted ? absl::OkStatus()
                         : WrongCount(count, "numbers", type, wanted);
}

}  // namespace tensord::wire
