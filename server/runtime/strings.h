// Tensors of strings, which the protocol calls BYTES. Each element is its
// length in four bytes, little-endian, and then its bytes.

#ifndef TENSORD_SERVER_RUNTIME_STRINGS_H_
#define TENSORD_SERVER_RUNTIME_STRINGS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord {

inline constexpr int64_t kMaxStrings = 16384;  // In one input.
inline constexpr int64_t kLengthBytes = 4;

// Views of the elements. Fails unless there are exactly `count`.
absl::StatusOr<std::vector<std::string_view>> SplitStrings(
    absl::Span<const std::byte> encoded, int64_t count);

// Both return the end of what they have written.
std::byte* WriteLength(size_t length, std::byte* out);
std::byte* WriteString(std::string_view element, std::byte* out);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_STRINGS_H_
