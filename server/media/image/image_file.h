// A JPEG, PNG or WebP file in memory.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_IMAGE_FILE_H_
#define TENSORD_SERVER_MEDIA_IMAGE_IMAGE_FILE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/thread_pool.h"
#include "server/media/image/codec.h"
#include "server/media/image/pixels.h"

namespace tensord::media {

inline constexpr int64_t kMaxImageSide = 65535;

struct ImageOptions {
  int64_t max_pixels = int64_t{1} << 26;

  // Lets a JPEG that will be shrunk be decoded at a half, a quarter or an
  // eighth of its size. That is faster, and changes the pixels a little.
  bool scaled_jpeg = false;
};

// Whether `bytes` start as a file of these formats, or of another known one.
bool LooksLikeImage(std::string_view bytes);

// One whose header has been read, so that its memory can be reserved before it
// is decoded. It refers to the file's bytes. Errors start with the format.
class ImageFile {
 public:
  static absl::StatusOr<ImageFile> Open(std::string_view bytes,
                                        const ImageOptions& options);

  const Codec& codec() const { return *codec_; }
  const ImageHeader& header() const { return header_; }
  Size upright_size() const { return header_.orientation.Apply(header_.size); }
  int64_t decoding_time() const {
    return header_.size.pixels() * codec_->time_per_pixel;
  }

  absl::Status Decode(const DecodeRequest& request) const;

  // Writes the whole image, upright. `scratch` has ScratchBytes(format).
  int64_t ScratchBytes(PixelFormat format) const;
  absl::Status DecodeUpright(PixelFormat format, uint8_t* scratch,
                             const ThreadPool& pool, uint8_t* out) const;

 private:
  ImageFile(std::string_view bytes, const Codec& codec,
            const ImageHeader& header)
      : bytes_(bytes), codec_(&codec), header_(header) {}

  std::string_view bytes_;
  const Codec* codec_;
  ImageHeader header_;
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_IMAGE_FILE_H_
