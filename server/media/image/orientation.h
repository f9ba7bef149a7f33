// Turns a photograph upright.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_ORIENTATION_H_
#define TENSORD_SERVER_MEDIA_IMAGE_ORIENTATION_H_

#include <string_view>

#include "server/media/image/pixels.h"

namespace tensord::media {

// How the stored pixels become the upright ones: their rows and columns are
// reversed, or not, and then exchanged, or not.
struct Orientation {
  bool reverses_columns = false;
  bool reverses_rows = false;
  bool transposes = false;

  // From the stored size to the upright one, and back.
  Size Apply(Size size) const {
    return transposes ? Size{size.height, size.width} : size;
  }
  bool operator==(const Orientation&) const = default;
};

// `exif` may hold anything. Viewers show an image as it is stored unless they
// find a valid tag, and so does this.
Orientation ReadOrientation(std::string_view exif);

// `upright` has the size that `orientation` gives `stored`.
void TurnUpright(const Pixels& stored, Orientation orientation,
                 const Pixels& upright);

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_ORIENTATION_H_
