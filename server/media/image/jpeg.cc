#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <vector>

#include "base/status.h"
#include "kernels/core/shape.h"
#include "server/media/image/bytes.h"
#include "server/media/image/codec.h"

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include "absl/status/status_macros.h"
#include "absl/strings/string_view.h"

namespace tensord::media {
namespace {

// Each scan passes over the whole image, however short it is. Encoders write
// about ten.
constexpr int kMaxScans = 100;

// libjpeg reports an error by jumping out of itself, to Guard().
class JpegReader {
 public:
  explicit JpegReader(std::string_view file) : file_(file) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = OnError;
    errors_.emit_message = OnMessage;
    progress_.progress_monitor = OnProgress;
  }
  JpegReader(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  absl::StatusOr<ImageHeader> ReadHeader() {
    bool has_scans = false;
    ABSL_RETURN_IF_ERROR(Guard([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const uint8_t*>(file_.data()),
                   file_.size());
      jpeg_set_marker_processor(&info_, JPEG_APP0 + 1, OnApp1);
      jpeg_read_header(&info_, TRUE);
      has_scans = jpeg_has_multiple_scans(&info_);
    }));
    if (info_.data_precision != 8) {
      return Invalid("its samples have ", info_.data_precision,
                     " bits, and only 8 are supported");
    }
    // Decoding may stop above the last row, and would not miss it.
    if (Unread().rfind("\xFF\xD9") == std::string_view::npos)
      return Truncated();

    // It holds some rows, or with several scans, all the coefficients.
    const int64_t width = info_.image_width, height = info_.image_height;
    const int64_t rows = 64 + (has_scans ? height : 0);
    return ImageHeader{{width, height},
                       ReadOrientation(exif_),
                       RoundUp(width, 32) * rows * info_.num_components *
                           int64_t{sizeof(JCOEF)}};
  }

  absl::Status Decode(const DecodeRequest& request) {
    ABSL_RETURN_IF_ERROR(ReadHeader().status());
    pool_ = request.pool;
    const bool is_cmyk = info_.num_components == 4;
    info_.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    info_.scale_denom = request.reduction;
    std::vector<uint8_t> inks(is_cmyk ? 4 * request.out.size.width : 0);

    return Guard([&] {
      jpeg_start_decompress(&info_);
      const int64_t left = Narrow(request.wanted.columns);
      while (info_.output_scanline < request.wanted.rows.end) {
        uint8_t* const out =
            request.out.row(info_.output_scanline) + left * kChannels;
        uint8_t* row = is_cmyk ? inks.data() : out;
        jpeg_read_scanlines(&info_, &row, 1);
        if (is_cmyk) InksToRgb(row, info_.output_width, out);
      }
    });
  }

 private:
  // `body` must hold nothing that has a destructor.
  template <typename Body>
  absl::Status Guard(Body body) {
    if (setjmp(guard_) == 0) body();  // NOLINT(modernize-avoid-setjmp-longjmp)
    return status_;
  }

  [[noreturn]] void Leave() {
    std::longjmp(guard_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  static JpegReader& Of(auto* info) {
    return *static_cast<JpegReader*>(info->client_data);
  }

  static bool RanOut(const jpeg_error_mgr& errors) {
    return errors.msg_code == JWRN_JPEG_EOF ||
           errors.msg_code == JWRN_HIT_MARKER;
  }

  static void OnError(j_common_ptr info) {
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    Of(info).status_ = RanOut(*info->err) ? Truncated() : Invalid(message);
    Of(info).Leave();
  }

  // Cameras write many harmless faults, but missing data would turn out grey.
  static void OnMessage(j_common_ptr info, int /*level*/) {
    if (RanOut(*info->err)) OnError(info);
  }

  static void OnProgress(j_common_ptr info) {
    JpegReader& reader = Of(info);
    reader.status_ =
        reader.pool_->stop_requested()
            ? Cancelled()
            : CheckLimit("scans", reader.info_.input_scan_number, kMaxScans);
    if (!reader.status_.ok()) reader.Leave();
  }

  // jpeg_save_markers() would copy every such segment.
  static boolean OnApp1(j_decompress_ptr info) {
    JpegReader& reader = Of(info);
    const std::string_view unread = reader.Unread();
    const uint32_t length =
        std::max(NumberAt(unread, 0, 2, std::endian::big), 2U);
    info->src->skip_input_data(info, length);
    const std::string_view segment = absl::ClippedSubstr(unread, 2, length - 2);
    if (reader.exif_.empty() && segment.starts_with("Exif"))
      reader.exif_ = segment;
    return TRUE;
  }

  std::string_view Unread() const {
    return file_.substr(file_.size() - info_.src->bytes_in_buffer);
  }

  // Leaves out columns that are not wanted, and returns the first that is not.
  // Colours are interpolated differently at an edge, so that keeps its
  // distance.
  int64_t Narrow(Interval columns) {
    constexpr int64_t kMargin = 32;
    JDIMENSION left = std::max<int64_t>(columns.begin - kMargin, 0);
    JDIMENSION width =
        std::min<int64_t>(columns.end + kMargin, info_.output_width) - left;
    if (width < info_.output_width) jpeg_crop_scanline(&info_, &left, &width);
    return left;
  }

  // Editors follow Photoshop, which stores 255 for no ink.
  static void InksToRgb(const uint8_t* inks, int64_t count, uint8_t* rgb) {
    for (int64_t x = 0; x < count; ++x, inks += 4) {
      for (int c = 0; c < kChannels; ++c)
        *rgb++ = (inks[c] * inks[3] + 127) / 255;
    }
  }

  const std::string_view file_;
  std::string_view exif_;
  const ThreadPool* pool_ = &SerialPool();
  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf guard_ = {};
  absl::Status status_;
};

}  // namespace

constinit const Codec kJpeg = {
    .name = "JPEG",
    .library = "libjpeg-turbo",
    .max_reduction = 8,
    .time_per_pixel = 100,
    .read_header =
        [](std::string_view file) { return JpegReader(file).ReadHeader(); },
    .decode =
        [](std::string_view file, const DecodeRequest& request) {
          return JpegReader(file).Decode(request);
        }};

}  // namespace tensord::media
