#include "server/runtime/strings.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/status.h"

namespace tensord {

static_assert(std::endian::native == std::endian::little);

absl::StatusOr<std::vector<std::string_view>> SplitStrings(
    absl::Span<const std::byte> encoded, int64_t count) {
  std::string_view rest(reinterpret_cast<const char*>(encoded.data()),
                        encoded.size());
  std::vector<std::string_view> elements;
  while (std::ssize(elements) < count) {
    if (rest.size() < kLengthBytes) {
      return Invalid("holds ", elements.size(),
                     " strings, but its shape takes ", count);
    }
    uint32_t length;
    std::memcpy(&length, rest.data(), kLengthBytes);
    rest.remove_prefix(kLengthBytes);
    if (length > rest.size()) {
      return Invalid("element ", elements.size(), ": its length is given as ",
                     length, ", but ", rest.size(),
                     " bytes are left; each element of BYTES starts with its "
                     "length in 4 bytes");
    }
    elements.push_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  if (rest.empty()) return elements;
  return Invalid("has ", rest.size(), " bytes more than the ", count,
                 " strings that its shape takes");
}

std::byte* WriteLength(size_t length, std::byte* out) {
  const auto narrow = static_cast<uint32_t>(length);
  std::memcpy(out, &narrow, kLengthBytes);
  return out + kLengthBytes;
}

std::byte* WriteString(std::string_view element, std::byte* out) {
  return std::copy_n(reinterpret_cast<const std::byte*>(element.data()),
                     element.size(), WriteLength(element.size(), out));
}

}  // namespace tensord
