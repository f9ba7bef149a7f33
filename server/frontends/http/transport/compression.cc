#include "server/frontends/http/transport/compression.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/quote.h"
#include "base/status.h"

namespace tensord::http {
namespace {

Bytef* AsBytes(const void* data) {
  return static_cast<Bytef*>(const_cast<void*>(data));
}

// Returns the size. Without `out`, the bytes are dropped.
absl::StatusOr<int64_t> InflateTo(std::string_view packed, int64_t limit,
                                  char* out) {
  z_stream stream = {.next_in = AsBytes(packed.data()),
                     .avail_in = static_cast<uInt>(packed.size())};
  constexpr int kEitherFraming = MAX_WBITS + 32;
  if (inflateInit2(&stream, kEitherFraming) != Z_OK)
    return absl::UnavailableError("no memory to decompress the body");
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::array<char, 32 << 10> chunk;
  for (int64_t size = 0;;) {
    stream.next_out = AsBytes(chunk.data());
    stream.avail_out = chunk.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      return Invalid("Content-Encoding: the body is not gzip or deflate: ",
                     stream.msg ? stream.msg : "it is truncated");
    }
    const int64_t more = std::ssize(chunk) - stream.avail_out;
    if (size + more > limit) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the body decompresses to more than the limit of ", limit, " bytes"));
    }
    if (out != nullptr) std::copy_n(chunk.data(), more, out + size);
    size += more;
    if (result == Z_STREAM_END && stream.avail_in == 0) return size;
    if (result == Z_STREAM_END)
      inflateReset(&stream);  // A gzip file may have many members.
  }
}

// Empty for none.
std::string_view ChooseCoding(std::string_view accept_encoding) {
  std::string_view best;
  float best_weight = 0;
  for (const std::string_view offer : absl::StrSplit(accept_encoding, ',')) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(offer, ';');
    const std::string name =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first));
    float weight = 1;
    if (!parts.second.empty() &&
        !absl::SimpleAtof(parts.second.substr(parts.second.find('=') + 1),
                          &weight))
      continue;
    for (const std::string_view known : {"gzip", "deflate", "identity"}) {
      if (name != known || weight <= best_weight) continue;
      best = known;
      best_weight = weight;
    }
  }
  return best == "identity" ? "" : best;
}

}  // namespace

absl::StatusOr<bool> IsCompressed(std::string_view content_encoding) {
  const std::string name = absl::AsciiStrToLower(content_encoding);
  if (name.empty() || name == "identity") return false;
  if (name == "gzip" || name == "x-gzip" || name == "deflate") return true;
  return Invalid("Content-Encoding: is ", Quote(content_encoding),
                 ", but must be gzip or deflate");
}

absl::StatusOr<Body> Decompress(std::string_view packed, int64_t limit,
                                uint64_t aligned_at, const Memory& memory) {
  ABSL_ASSIGN_OR_RETURN(const int64_t size, InflateTo(packed, limit, nullptr));
  ABSL_ASSIGN_OR_RETURN(Body body, Body::Allocate(size, aligned_at, memory));
  ABSL_RETURN_IF_ERROR(InflateTo(packed, size, body.data()).status());
  return body;
}

void Compress(std::string_view accept_encoding, const Memory& memory,
              Response& response) {
  const std::string_view coding = ChooseCoding(accept_encoding);
  if (coding.empty() || response.size() > INT_MAX) return;
  z_stream stream = {};
  const int framing = coding == "gzip" ? MAX_WBITS + 16 : MAX_WBITS;
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, framing, /*memLevel=*/8,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    return;
  const absl::Cleanup end = [&] { deflateEnd(&stream); };
  absl::StatusOr<Reservation> room = memory.budget.Reserve(
      static_cast<int64_t>(deflateBound(&stream, response.size())));
  if (!room.ok()) return;
  absl::StatusOr<HeldBuffer> packed = memory.buffers.Take(*std::move(room));
  if (!packed.ok()) return;

  stream.next_out = AsBytes(packed->data.get());
  stream.avail_out = packed->size();
  const auto add = [&](const void* data, size_t size, int flush) {
    stream.next_in = AsBytes(data);
    stream.avail_in = size;
    return deflate(&stream, flush);
  };
  add(response.text.data(), response.text.size(), Z_NO_FLUSH);
  for (const HeldBuffer& part : response.binary)
    add(part.data.get(), part.size(), Z_NO_FLUSH);
  if (add(nullptr, 0, Z_FINISH) != Z_STREAM_END) return;

  response.headers.emplace_back("Content-Encoding", coding);
  response.text = std::string();
  response.held = packed->reservation.Split(stream.avail_out);
  response.binary.clear();
  response.binary.push_back(*std::move(packed));
}

}  // namespace tensord::http
