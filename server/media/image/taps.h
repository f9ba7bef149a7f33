// The weights that resize one axis of an image.
//
// Networks are trained on what Pillow makes, so this is Pillow's arithmetic: a
// filter that widens as the image shrinks, weights of 22 fractional bits, and
// rounding to bytes after each axis.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_TAPS_H_
#define TENSORD_SERVER_MEDIA_IMAGE_TAPS_H_

#include <cstdint>
#include <vector>

#include "server/media/image/pixels.h"

namespace tensord::media {

// Numbered as in Pillow.
enum class Filter { kNearest, kLanczos, kBilinear, kBicubic, kBox, kHamming };

inline constexpr int kWeightBits = 22;

struct AxisResize {
  Filter filter;
  int64_t pixels;  // Of the source.
  double extent;   // The same, but a reduced JPEG's last pixel counts in part.
  int64_t resized;
  Interval wanted;    // Within `resized`.
  double origin = 0;  // Where the extent starts, if that pixel comes first.
};

// Output i is the weighted sum of `count` pixels from first[i] on, all of which
// are in the source.
struct Taps {
  static Taps For(const AxisResize& axis);

  // The same for a source of so many pixels, and outputs, in reverse order.
  void Reverse(int64_t pixels);

  // Returns the pixels that it reads, and from then on counts from the first.
  Interval Rebase();

  int64_t outputs() const { return std::ssize(first); }

  int64_t count = 0;
  std::vector<int64_t> first;
  std::vector<int32_t> weights;  // [outputs, count]
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_TAPS_H_
