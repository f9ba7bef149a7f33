// Images in memory.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_PIXELS_H_
#define TENSORD_SERVER_MEDIA_IMAGE_PIXELS_H_

#include <cstdint>

namespace tensord::media {

inline constexpr int kChannels = 3;  // Red, green and blue, a byte each.

enum class PixelFormat { kRgb, kBgr, kGrey };

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  int64_t pixels() const { return width * height; }
  int64_t bytes() const { return pixels() * kChannels; }
  bool operator==(const Size&) const = default;
};

// Positions along one axis, from `begin` up to but without `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t length() const { return end - begin; }
};

struct Window {
  Interval columns;
  Interval rows;

  static Window Of(Size size) { return {{0, size.width}, {0, size.height}}; }
  Size size() const { return {columns.length(), rows.length()}; }
};

// Rows of pixels that belong to someone else.
struct Pixels {
  uint8_t* data = nullptr;
  Size size;
  int64_t stride = size.width * kChannels;  // In bytes.

  uint8_t* row(int64_t y) const { return data + y * stride; }
  Pixels Crop(const Window& window) const {
    return {row(window.rows.begin) + window.columns.begin * kChannels,
            window.size(), stride};
  }
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_PIXELS_H_
