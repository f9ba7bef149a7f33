// Resizes an image along one axis.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_RESAMPLE_H_
#define TENSORD_SERVER_MEDIA_IMAGE_RESAMPLE_H_

#include <cstdint>

#include "server/media/image/pixels.h"
#include "server/media/image/taps.h"

namespace tensord::media {

// Both may read so many bytes past the last pixel of `in`.
inline constexpr int64_t kResampleOverread = 64;

// `out` has a column, or a row, for each output of `taps`, and otherwise the
// size of `in`.
void ResampleAcross(const Pixels& in, const Taps& taps, const Pixels& out);
void ResampleDown(const Pixels& in, const Taps& taps, const Pixels& out);

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_RESAMPLE_H_
