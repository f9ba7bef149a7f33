#include <png.h>

#include <csetjmp>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/media/image/bytes.h"
#include "server/media/image/codec.h"

namespace tensord::media {
namespace {

// A file is a signature and chunks. Each has a length, a type, its data and a
// checksum. EXIF may come after the pixels, where libpng would find it too
// late.
absl::StatusOr<ImageHeader> ReadPngHeader(std::string_view file) {
  constexpr size_t kFraming = 12;
  ImageHeader header;
  bool has_size = false;
  for (file.remove_prefix(8);;) {
    const size_t length = NumberAt(file, 0, 4, std::endian::big);
    if (file.size() < length + kFraming) return Truncated();
    const std::string_view type = file.substr(4, 4),
                           data = file.substr(8, length);
    if (!std::exchange(has_size, true)) {
      if (type != "IHDR")
        return Invalid("it starts with the chunk ", Quote(type), ", not IHDR");
      header.size = {NumberAt(data, 0, 4, std::endian::big),
                     NumberAt(data, 4, 4, std::endian::big)};
      header.codec_bytes = 32 * header.size.width;
    }
    if (type == "eXIf") header.orientation = ReadOrientation(data);
    if (type == "IEND") return header;
    file.remove_prefix(length + kFraming);
  }
}

void ReadPngBytes(png_structp png, png_bytep out, size_t count) {
  std::string_view& unread =
      *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > unread.size()) png_error(png, "the file is truncated");
  std::memcpy(out, unread.data(), count);
  unread.remove_prefix(count);
}

void OnPngError(png_structp png, const char* message) {
  *static_cast<absl::Status*>(png_get_error_ptr(png)) =
      Invalid(Printable(message));
  png_longjmp(png, 1);
}

// libpng jumps out of this on an error, so nothing in it has a destructor.
void ReadPngRows(png_structp png, png_infop info,
                 const DecodeRequest& request) {
  if (setjmp(png_jmpbuf(png)) != 0)
    return;  // NOLINT(modernize-avoid-setjmp-longjmp)
  // Text and profiles are compressed, and could be huge.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < request.out.size.height; ++y) {
      if (request.pool->stop_requested()) return;
      png_read_row(png, request.out.row(y), nullptr);
    }
  }
}

absl::Status DecodePng(std::string_view file, const DecodeRequest& request) {
  absl::Status status;
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, &status, OnPngError,
                             [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] {
    png_destroy_read_struct(&png, &info, nullptr);
  };
  if (info == nullptr)
    return absl::UnavailableError("memory: libpng got none; try again");
  png_set_read_fn(png, &file, ReadPngBytes);
  ReadPngRows(png, info, request);
  return request.pool->stop_requested() ? Cancelled() : status;
}

}  // namespace

constinit const Codec kPng = {.name = "PNG",
                              .library = "libpng",
                              .max_reduction = 1,
                              .time_per_pixel = 400,
                              .read_header = ReadPngHeader,
                              .decode = DecodePng};

}  // namespace tensord::media
