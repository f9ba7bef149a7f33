#include "server/frontends/grpc/transport/inflate.h"

#include <grpc/slice.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace tensord::rpc {
namespace {

constexpr int64_t kMaxDeflateRatio = 1032;
constexpr int64_t kInflatedSliceBytes = 256 << 10;
constexpr std::string_view kInflatedSize = "the message's bytes, decompressed";

// A gzip file ends with its size (RFC 1952, 2.3.1). A zlib stream does not.
std::optional<int64_t> StatedSize(wire::View message) {
  std::array<uint8_t, 2> magic;
  std::array<uint8_t, 4> size;
  if (message.size() < magic.size() + size.size()) return std::nullopt;
  message.Take(magic.size()).CopyTo(magic.data());
  if (magic[0] != 0x1F || magic[1] != 0x8B) return std::nullopt;
  message.Take(message.size() - size.size());
  message.CopyTo(size.data());
  return size[0] | size[1] << 8 | size[2] << 16 | int64_t{size[3]} << 24;
}

absl::Status Undecodable(const char* reason) {
  return absl::InternalError(
      absl::StrCat("message: it is marked as compressed, but is no whole gzip "
                   "or deflate stream: ",
                   reason == nullptr ? "its length is wrong" : reason));
}

}  // namespace

int64_t MaxInflatedSize(const wire::Slices& message, int64_t limit) {
  const wire::View bytes(message);
  return std::min({limit, StatedSize(bytes).value_or(limit),
                   kMaxDeflateRatio * static_cast<int64_t>(bytes.size())});
}

absl::StatusOr<wire::Slices> Inflate(wire::Slices message, int64_t limit) {
  const int64_t bound = MaxInflatedSize(message, limit);
  ABSL_RETURN_IF_ERROR(CheckLimit(
      kInflatedSize, StatedSize(wire::View(message)).value_or(0), limit));

  z_stream stream = {};
  constexpr int kDetectHeader = 32;
  int result = inflateInit2(&stream, MAX_WBITS + kDetectHeader);
  const absl::Cleanup cleanup = [&stream] { inflateEnd(&stream); };

  wire::Slices inflated;
  size_t next = 0;
  // It makes room for one byte past the bound, to see whether there is one.
  while (result == Z_OK && stream.total_out <= bound) {
    while (stream.avail_in == 0 && next < message.size()) {
      if (next > 0) message[next - 1] = grpc::Slice();
      stream.next_in = const_cast<uint8_t*>(message[next].begin());
      stream.avail_in = message[next++].size();
    }
    if (stream.avail_out == 0) {
      stream.avail_out =
          std::min<int64_t>(kInflatedSliceBytes, bound + 1 - stream.total_out);
      inflated.emplace_back(grpc_slice_malloc_large(stream.avail_out),
                            grpc::Slice::STEAL_REF);
      stream.next_out = const_cast<uint8_t*>(inflated.back().begin());
    }
    result = inflate(&stream, Z_NO_FLUSH);
  }
  ABSL_RETURN_IF_ERROR(CheckLimit(kInflatedSize, stream.total_out, limit));
  if (result != Z_STREAM_END || stream.total_out > bound ||
      stream.avail_in > 0 || next < message.size()) {
    return Undecodable(stream.msg);
  }
  grpc::Slice& last = inflated.back();
  last = last.sub(0, last.size() - stream.avail_out);
  return inflated;
}

}  // namespace tensord::rpc
