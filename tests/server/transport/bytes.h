// What travels on a gRPC connection, as strings.

#ifndef TENSORD_TESTS_SERVER_TRANSPORT_BYTES_H_
#define TENSORD_TESTS_SERVER_TRANSPORT_BYTES_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "server/frontends/grpc/wire/reader.h"

namespace tensord::rpc {

inline constexpr std::string_view kClientPreface =
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

inline absl::Span<const uint8_t> Bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string Joined(const wire::Slices& slices) {
  std::string text;
  wire::View(slices).AppendTo(text);
  return text;
}

inline std::string Prefix(uint32_t size, bool compressed = false) {
  return {static_cast<char>(compressed), static_cast<char>(size >> 24),
          static_cast<char>(size >> 16), static_cast<char>(size >> 8),
          static_cast<char>(size)};
}

// Compressible, but with no two stretches alike.
inline std::string Counting(size_t size) {
  std::string text;
  for (int i = 0; text.size() < size; ++i) text += std::to_string(i);
  text.resize(size);
  return text;
}

}  // namespace tensord::rpc

#endif  // TENSORD_TESTS_SERVER_TRANSPORT_BYTES_H_
