#include "server/frontends/grpc/transport/frame_scanner.h"

#include <algorithm>

namespace tensord::rpc {
namespace {

constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

// Where the fields of a frame header start. Its length comes first.
constexpr size_t kTypeAt = 3;
constexpr size_t kFlagsAt = 4;
constexpr size_t kStreamAt = 5;

void AppendBigEndian(uint32_t value, int bytes, std::string& out) {
  while (bytes-- > 0) out.push_back(static_cast<char>(value >> (8 * bytes)));
}

}  // namespace

uint32_t ReadBigEndian(absl::Span<const uint8_t> bytes) {
  uint32_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

std::string EncodeFrame(const FrameHeader& header, std::string_view payload) {
  std::string frame;
  frame.reserve(FrameHeader::kBytes + payload.size());
  AppendBigEndian(payload.size(), 3, frame);
  AppendBigEndian(header.type, 1, frame);
  AppendBigEndian(header.flags, 1, frame);
  AppendBigEndian(header.stream, 4, frame);
  frame += payload;
  return frame;
}

FrameScanner::FrameScanner(bool from_client)
    : from_client_(from_client),
      preface_left_(from_client ? kPreface.size() : 0) {}

std::optional<FrameScanner::Fragment> FrameScanner::Next(
    absl::Span<uint8_t>& bytes) {
  const size_t skipped = std::min(preface_left_, bytes.size());
  preface_left_ -= skipped;
  bytes.remove_prefix(skipped);
  if (payload_left_ == 0 && !ReadHeader(bytes)) return std::nullopt;
  if (payload_left_ > 0 && bytes.empty()) return std::nullopt;

  const absl::Span<const uint8_t> payload = bytes.subspan(0, payload_left_);
  const bool first = payload_left_ == payload_size_;
  bytes.remove_prefix(payload.size());
  payload_left_ -= payload.size();
  return Fragment{frame_, payload, first, /*last=*/payload_left_ == 0};
}

bool FrameScanner::ReadHeader(absl::Span<uint8_t>& bytes) {
  for (; header_filled_ < header_.size(); ++header_filled_) {
    if (bytes.empty()) return false;
    header_[header_filled_] = bytes.front();
    if (from_client_ && header_filled_ == kFlagsAt &&
        FrameHeader{header_[kTypeAt], header_[kFlagsAt]}.ends_headers()) {
      bytes.front() &= ~FrameHeader::kEndHeaders;
    }
    bytes.remove_prefix(1);
  }
  header_filled_ = 0;
  const absl::Span<const uint8_t> header = header_;
  payload_left_ = payload_size_ = ReadBigEndian(header.first(kTypeAt));
  frame_ = {header[kTypeAt], header[kFlagsAt],
            ReadBigEndian(header.subspan(kStreamAt)) & kMaxStreamId};
  return true;
}

}  // namespace tensord::rpc
