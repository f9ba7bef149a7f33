#include "server/frontends/grpc/wire/reader.h"

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/copy/rows.h"
#include "kernels/core/streams.h"

namespace tensord::wire {
namespace {

constexpr uint64_t kMaxFieldNumber = (1 << 29) - 1;

// Removes the payload of a field whose tag has been read.
std::optional<View> TakePayload(Type type, View& message) {
  std::optional<uint64_t> size;
  switch (type) {
    case Type::kVarint:
      if (View rest = message; rest.TakeVarint()) {
        size = message.size() - rest.size();
      }
      break;
    case Type::kFixed64:
      size = 8;
      break;
    case Type::kFixed32:
      size = 4;
      break;
    case Type::kBytes:
      size = message.TakeVarint();
      break;
  }
  if (!size || *size > message.size()) return std::nullopt;
  return message.Take(*size);
}

}  // namespace

View::View(const Slices& slices) : slice_(slices.data()) {
  for (const grpc::Slice& slice : slices) size_ += slice.size();
}

View View::Take(size_t count) {
  View taken = *this;
  taken.size_ = count;
  size_ -= count;
  offset_ += count;
  while (size_ > 0 && offset_ >= slice_->size()) offset_ -= slice_++->size();
  return taken;
}

std::optional<uint64_t> View::TakeVarint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && size_ > 0; shift += 7) {
    while (offset_ == slice_->size()) {
      offset_ = 0;
      ++slice_;
    }
    const uint64_t byte = slice_->begin()[offset_++];
    --size_;
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void View::CopyTo(void* out) const {
  const grpc::Slice* slice = slice_;
  for (size_t done = 0, offset = offset_; done < size_; ++slice, offset = 0) {
    const size_t count = std::min(size_ - done, slice->size() - offset);
    const auto* const from =
        reinterpret_cast<const std::byte*>(slice->begin() + offset);
    std::byte* const to = static_cast<std::byte*>(out) + done;
    // A large piece is rarely in the cache, where this copy beats memcpy().
    if (count >= kStreams * kShortestStream) {
      copy::SelectRowRoutines().copy({from, 0, to, 0, 1}, count);
    } else {
      std::memcpy(to, from, count);
    }
    done += count;
  }
}

void View::AppendTo(std::string& text) const {
  text.resize(text.size() + size_);
  CopyTo(text.data() + text.size() - size_);
}

absl::Status ForEachField(View message,
                          absl::FunctionRef<absl::Status(const Field&)> visit) {
  while (!message.empty()) {
    View start = message;
    const uint64_t tag = message.TakeVarint().value_or(0);
    const uint64_t number = tag >> 3;
    const auto type = static_cast<Type>(tag & 7);
    if (number == 0 || number > kMaxFieldNumber) return Malformed();
    const std::optional<View> payload = TakePayload(type, message);
    if (!payload) return Malformed();
    ABSL_RETURN_IF_ERROR(
        visit({static_cast<int>(number), type,
               start.Take(start.size() - message.size()), *payload}));
  }
  return absl::OkStatus();
}

absl::Status Malformed() {
  return absl::InvalidArgumentError(
      "message: not a valid Protobuf encoding of this method's request");
}

absl::Status HeaderAllowance::Spend(size_t bytes) {
  spent_ += bytes;
  if (spent_ <= kMaxHeaderBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "message: the fields other than elements are over the limit of ",
      kMaxHeaderBytes, " bytes"));
}

absl::Status HeaderAllowance::Keep(View bytes, std::string& text) {
  ABSL_RETURN_IF_ERROR(Spend(bytes.size()));
  bytes.AppendTo(text);
  return absl::OkStatus();
}

}  // namespace tensord::wire
