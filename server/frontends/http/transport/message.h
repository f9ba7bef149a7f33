// HTTP requests and responses, as handlers see them.

#ifndef TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_MESSAGE_H_
#define TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_MESSAGE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/runtime/memory/held_buffer.h"

namespace tensord::http {

// Where bodies get their memory. Both must outlive it.
struct Memory {
  MemoryBudget& budget;
  BufferPool& buffers;
};

// A request's body, counted in the budget.
class Body {
 public:
  // So many bytes after its end may be read, as simdjson does.
  static constexpr int64_t kPadding = 64;

  Body() = default;

  // The byte at `aligned_at` lies on a boundary of 64. Fails as
  // MemoryBudget::Reserve() does.
  static absl::StatusOr<Body> Allocate(int64_t size, uint64_t aligned_at,
                                       const Memory& memory);

  char* data() const {
    return reinterpret_cast<char*>(buffer_.data.get()) + offset_;
  }
  int64_t size() const { return size_; }
  std::string_view view() const { return {data(), static_cast<size_t>(size_)}; }

  void Shorten(int64_t size) { size_ = size; }

 private:
  HeldBuffer buffer_;
  int64_t offset_ = 0;
  int64_t size_ = 0;
};

using Fields = std::vector<std::pair<std::string, std::string>>;

struct Request {
  // Empty if there is no such header. Case does not matter.
  std::string_view header(std::string_view name) const;

  // What stood for "{name}" in the route's path, decoded; or else empty.
  std::string_view argument(std::string_view name) const;

  Fields headers;
  Fields arguments;
  Fields query;
  Body body;  // Decompressed.
  std::string peer;
  bool is_local = false;  // It came over loopback.
};

struct Response {
  int64_t size() const;

  int status = 200;
  std::string_view content_type = "application/json";
  Fields headers;
  std::string text;
  std::vector<HeldBuffer> binary;  // Follows the text.
  Reservation held;                // For the text.
};

int HttpStatusOf(absl::StatusCode code);

// Quoted. What is not UTF-8 becomes U+FFFD.
std::string JsonString(std::string_view text);

}  // namespace tensord::http

#endif  // TENSORD_SERVER_FRONTENDS_HTTP_TRANSPORT_MESSAGE_H_
