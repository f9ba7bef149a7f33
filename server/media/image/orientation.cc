#include "server/media/image/orientation.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/strip.h"
#include "server/media/image/bytes.h"

namespace tensord::media {
namespace {

constexpr uint32_t kOrientationTag = 0x0112;

// For the tag's values, from 1.
constexpr Orientation kOrientations[] = {
    {false, false, false}, {true, false, false}, {true, true, false},
    {false, true, false},  {false, false, true}, {false, true, true},
    {true, true, true},    {true, false, true}};

}  // namespace

// EXIF is a TIFF file, whose first directory has entries of 12 bytes: a tag, a
// type, a count and a value.
Orientation ReadOrientation(std::string_view exif) {
  absl::ConsumePrefix(&exif, std::string_view("Exif\0\0", 6));
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return {};
  const auto number = [&](uint64_t offset, int width) {
    return NumberAt(exif, offset, width,
                    exif[0] == 'M' ? std::endian::big : std::endian::little);
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != kOrientationTag) continue;
    constexpr uint32_t kLong = 4;
    const uint32_t value =
        number(entry + 8, number(entry + 2, 2) == kLong ? 4 : 2);
    if (value >= 1 && value <= std::size(kOrientations))
      return kOrientations[value - 1];
  }
  return {};
}

void TurnUpright(const Pixels& stored, Orientation orientation,
                 const Pixels& upright) {
  const auto [width, height] = upright.size;
  const uint8_t* first = stored.data;
  int64_t across = kChannels, down = stored.stride;
  if (orientation.reverses_columns) {
    first += (stored.size.width - 1) * across;
    across = -across;
  }
  if (orientation.reverses_rows) {
    first += (stored.size.height - 1) * down;
    down = -down;
  }
  if (orientation.transposes) std::swap(across, down);

  // In strips, so that the rows that a transpose reads stay in the cache.
  const int64_t strip = orientation.transposes ? 64 : width;
  for (int64_t left = 0; left < width; left += strip) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = left; x < std::min(left + strip, width); ++x) {
        std::memcpy(upright.row(y) + x * kChannels,
                    first + y * down + x * across, kChannels);
      }
    }
  }
}

}  // namespace tensord::media
