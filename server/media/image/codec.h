// What the decoder of each file format provides.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_CODEC_H_
#define TENSORD_SERVER_MEDIA_IMAGE_CODEC_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/thread_pool.h"
#include "server/media/image/orientation.h"
#include "server/media/image/pixels.h"

namespace tensord::media {

struct ImageHeader {
  Size size;  // As stored.
  Orientation orientation;
  int64_t codec_bytes =
      0;  // About what the library allocates while it decodes.
};

struct DecodeRequest {
  int reduction = 1;  // Divides each length, rounding up.
  Window wanted;      // The other pixels may be left as they are.
  Pixels out;         // For the whole image, as stored and reduced.
  const ThreadPool* pool = &SerialPool();  // Says when to stop.
};

// Both functions take any bytes, and fail with INVALID_ARGUMENT or, past a
// limit, RESOURCE_EXHAUSTED. The pixels are those of Pillow's convert("RGB"):
// alpha is dropped, and colour profiles are not applied.
struct Codec {
  std::string_view name;
  std::string_view library;
  int max_reduction;
  int time_per_pixel;  // For a usual photograph, in the units of Cost::time.

  // Also notices a file that has been cut short.
  absl::StatusOr<ImageHeader> (*read_header)(std::string_view file);
  absl::Status (*decode)(std::string_view file, const DecodeRequest& request);
};

extern const Codec kJpeg;
extern const Codec kPng;
extern const Codec kWebp;

inline absl::Status Truncated() {
  return absl::InvalidArgumentError("the file is truncated");
}

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_CODEC_H_
