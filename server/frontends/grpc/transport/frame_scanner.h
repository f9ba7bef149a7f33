// Finds the frames in one direction of an HTTP/2 connection (RFC 9113, 4.1). It
// checks nothing: gRPC parses the same bytes, and hangs up on bad ones.

#ifndef TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_FRAME_SCANNER_H_
#define TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_FRAME_SCANNER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace tensord::rpc {

struct FrameHeader {
  enum Type : uint8_t {
    kData = 0,
    kHeaders = 1,
    kResetStream = 3,
    kGoAway = 7,
    kContinuation = 9,
  };
  enum Flag : uint8_t { kEndStream = 1, kEndHeaders = 4 };

  static constexpr size_t kBytes = 9;

  bool ends_stream() const {
    return (type == kData || type == kHeaders) && (flags & kEndStream);
  }
  bool ends_headers() const {
    return (type == kHeaders || type == kContinuation) && (flags & kEndHeaders);
  }

  uint8_t type = 0;
  uint8_t flags = 0;
  uint32_t stream = 0;
};

inline constexpr uint32_t kMaxStreamId = 0x7FFFFFFF;

uint32_t ReadBigEndian(absl::Span<const uint8_t> bytes);

std::string EncodeFrame(const FrameHeader& header, std::string_view payload);

class FrameScanner {
 public:
  // As much of one frame's payload as lies together. A frame has one or more.
  struct Fragment {
    FrameHeader frame;
    absl::Span<const uint8_t> payload;
    bool first;
    bool last;
  };

  // Skips the connection preface. And it clears each END_HEADERS flag in the
  // bytes, though not in the Fragment, so the caller must end that header block
  // with a CONTINUATION frame of its own.
  static FrameScanner FromClient() { return FrameScanner(true); }

  // Changes nothing.
  static FrameScanner ToClient() { return FrameScanner(false); }

  // Removes the next fragment from `bytes`, which may be cut anywhere. Nothing
  // once they are used up.
  std::optional<Fragment> Next(absl::Span<uint8_t>& bytes);

 private:
  explicit FrameScanner(bool from_client);

  // Returns whether the header is complete.
  bool ReadHeader(absl::Span<uint8_t>& bytes);

  const bool from_client_;
  size_t preface_left_;
  std::array<uint8_t, FrameHeader::kBytes> header_ = {};
  size_t header_filled_ = 0;
  FrameHeader frame_;
  size_t payload_size_ = 0;
  size_t payload_left_ = 0;
};

}  // namespace tensord::rpc

#endif  // TENSORD_SERVER_FRONTENDS_GRPC_TRANSPORT_FRAME_SCANNER_H_
