#include <webp/decode.h>

#include "base/status.h"
#include "server/media/image/bytes.h"
#include "server/media/image/codec.h"

namespace tensord::media {
namespace {

const uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

// After 12 bytes come chunks: a type, a length, and data padded to an even one.
std::string_view FindWebpExif(std::string_view file) {
  for (size_t at = 12; at + 8 <= file.size();) {
    const size_t length = NumberAt(file, at + 4, 4, std::endian::little);
    if (file.substr(at, 4) == "EXIF") return file.substr(at + 8, length);
    at += 8 + length + length % 2;
  }
  return {};
}

absl::StatusOr<ImageHeader> ReadWebpHeader(std::string_view file) {
  if (NumberAt(file, 4, 4, std::endian::little) > file.size() - 8)
    return Truncated();
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(Unsigned(file), file.size(), &features) !=
      VP8_STATUS_OK) {
    return Invalid("its header is damaged");
  }
  if (features.has_animation) return Invalid("animations are not supported");

  // Lossless pixels, which alpha may be too, are all kept, in four bytes each.
  constexpr int kLossy = 1;
  const Size size = {features.width, features.height};
  const bool keeps_all = features.format != kLossy || features.has_alpha;
  return ImageHeader{size, ReadOrientation(FindWebpExif(file)),
                     5 * size.width * (64 + (keeps_all ? size.height : 0))};
}

absl::Status DecodeWebp(std::string_view file, const DecodeRequest& request) {
  const Pixels& out = request.out;
  if (WebPDecodeRGBInto(Unsigned(file), file.size(), out.data,
                        out.stride * out.size.height,
                        static_cast<int>(out.stride)) == nullptr) {
    return Invalid("its pixels are damaged");
  }
  return absl::OkStatus();
}

}  // namespace

constinit const Codec kWebp = {.name = "WebP",
                               .library = "libwebp",
                               .max_reduction = 1,
                               .time_per_pixel = 300,
                               .read_header = ReadWebpHeader,
                               .decode = DecodeWebp};

}  // namespace tensord::media
