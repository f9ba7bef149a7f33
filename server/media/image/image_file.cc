#include "server/media/image/image_file.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "base/quote.h"
#include "base/status.h"

namespace tensord::media {
namespace {

using namespace std::string_view_literals;

struct FileKind {
  size_t offset;
  std::string_view signature;
  const Codec* codec;
  std::string_view name;  // For the error, where there is no codec.
};

constexpr FileKind kFileKinds[] = {{0, "\xFF\xD8\xFF", &kJpeg},
                                   {0, "\x89PNG\r\n\x1A\n", &kPng},
                                   {8, "WEBP", &kWebp},
                                   {0, "GIF8", nullptr, "GIF"},
                                   {0, "BM", nullptr, "BMP"},
                                   {0, "II*\0"sv, nullptr, "TIFF"},
                                   {0, "MM\0*"sv, nullptr, "TIFF"},
                                   {4, "ftyp", nullptr, "HEIF, AVIF or video"},
                                   {0, "/9j/", nullptr, "base64 text"},
                                   {0, "iVBORw0K", nullptr, "base64 text"},
                                   {0, "data:image", nullptr, "base64 text"}};

const FileKind* KindOf(std::string_view bytes) {
  // JSON could spell a signature that does not come first.
  if (bytes.starts_with('{')) return nullptr;
  for (const FileKind& kind : kFileKinds) {
    if (bytes.size() > kind.offset &&
        bytes.substr(kind.offset).starts_with(kind.signature))
      return &kind;
  }
  return nullptr;
}

absl::StatusOr<ImageHeader> ReadCheckedHeader(const Codec& codec,
                                              std::string_view bytes,
                                              const ImageOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const ImageHeader header, codec.read_header(bytes));
  const auto [width, height] = header.size;
  if (width == 0 || height == 0)
    return Invalid("it has ", width, " x ", height, " pixels");
  ABSL_RETURN_IF_ERROR(CheckLimit("pixels along a side",
                                  std::max(width, height), kMaxImageSide));
  if (width * height > options.max_pixels) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "its ", width, " x ", height, " pixels are over the limit of ",
        options.max_pixels, " (--max-image-pixels)"));
  }
  return header;
}

// ITU-R BT.601, as Pillow rounds it.
uint8_t Luma(const uint8_t* rgb) {
  return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16;
}

}  // namespace

bool LooksLikeImage(std::string_view bytes) { return KindOf(bytes) != nullptr; }

absl::StatusOr<ImageFile> ImageFile::Open(std::string_view bytes,
                                          const ImageOptions& options) {
  if (bytes.empty()) return Invalid("the file is empty");
  const FileKind* const kind = KindOf(bytes);
  if (kind == nullptr) {
    return Invalid("it is no JPEG, PNG or WebP file; it starts with '",
                   Printable(bytes, 16), "'");
  }
  if (kind->codec == nullptr) {
    return Invalid("it is ", kind->name,
                   ", and only JPEG, PNG and WebP files are supported");
  }
  ABSL_ASSIGN_OR_RETURN(const ImageHeader header,
                        ReadCheckedHeader(*kind->codec, bytes, options),
                        _.SetPrepend() << kind->codec->name << ": ");
  return ImageFile(bytes, *kind->codec, header);
}

absl::Status ImageFile::Decode(const DecodeRequest& request) const {
  ABSL_RETURN_IF_ERROR(codec_->decode(bytes_, request)).SetPrepend()
      << codec_->name << ": ";
  return absl::OkStatus();
}

int64_t ImageFile::ScratchBytes(PixelFormat format) const {
  return header_.size.bytes() * ((header_.orientation != Orientation()) +
                                 (format == PixelFormat::kGrey));
}

absl::Status ImageFile::DecodeUpright(PixelFormat format, uint8_t* scratch,
                                      const ThreadPool& pool,
                                      uint8_t* out) const {
  const Size size = header_.size;
  const bool grey = format == PixelFormat::kGrey;
  const bool turns = header_.orientation != Orientation();
  uint8_t* const rgb = grey ? scratch + turns * size.bytes() : out;
  const Pixels stored = {turns ? scratch : rgb, size};
  ABSL_RETURN_IF_ERROR(
      Decode({.wanted = Window::Of(size), .out = stored, .pool = &pool}));
  if (turns) TurnUpright(stored, header_.orientation, {rgb, upright_size()});

  if (format == PixelFormat::kRgb) return absl::OkStatus();
  for (int64_t i = 0; i < size.pixels(); ++i) {
    uint8_t* const pixel = rgb + i * kChannels;
    if (grey) {
      out[i] = Luma(pixel);
    } else {
      std::swap(pixel[0], pixel[2]);
    }
  }
  return absl::OkStatus();
}

}  // namespace tensord::media
