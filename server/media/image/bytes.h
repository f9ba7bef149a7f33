// Reads the numbers in a file's headers.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_BYTES_H_
#define TENSORD_SERVER_MEDIA_IMAGE_BYTES_H_

#include <bit>
#include <cstdint>
#include <string_view>

namespace tensord::media {

// The unsigned integer of `width` bytes at `offset`, or 0 if it is not all
// there.
inline uint32_t NumberAt(std::string_view bytes, uint64_t offset, int width,
                         std::endian order) {
  if (offset + width > bytes.size()) return 0;
  uint32_t number = 0;
  for (int i = 0; i < width; ++i) {
    const int place = order == std::endian::big ? i : width - 1 - i;
    number = number << 8 | static_cast<uint8_t>(bytes[offset + place]);
  }
  return number;
}

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_BYTES_H_
