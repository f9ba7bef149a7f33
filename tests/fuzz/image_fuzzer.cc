// Decodes and prepares an image file. The first byte picks the settings.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "server/media/image/processor.h"

namespace tensord {
namespace {

void Fuzz(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto choice = static_cast<uint8_t>(bytes[0]);
  const media::ImageOptions options = {.max_pixels = 1 << 20,
                                       .scaled_jpeg = (choice & 1) != 0};
  const auto file = media::ImageFile::Open(bytes.substr(1), options);
  if (!file.ok()) return;

  const auto format = static_cast<media::PixelFormat>(choice % 3);
  std::vector<uint8_t> scratch(file->ScratchBytes(format));
  std::vector<uint8_t> pixels(
      file->upright_size().pixels() *
      (format == media::PixelFormat::kGrey ? 1 : media::kChannels));
  file->DecodeUpright(format, scratch.data(), SerialPool(), pixels.data())
      .IgnoreError();

  media::ImageProcessor processor = {
      .filter = static_cast<media::Filter>(choice / 8 % 6),
      .crop = media::Size{9, 14}};
  if (choice & 2) processor.size = {13, 7};
  if (choice % 8 == 4) processor.shortest_edge = 11;
  const media::ImagePreparation preparation(processor, *file, options);
  std::vector<uint8_t> room(preparation.scratch_bytes());
  std::vector<float> input(preparation.output_size().bytes());
  preparation.Run(room.data(), SerialPool(), input.data()).IgnoreError();
}

}  // namespace
}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
