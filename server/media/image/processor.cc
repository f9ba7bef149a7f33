#include "server/media/image/processor.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/core/shape.h"
#include "server/media/image/resample.h"

namespace tensord::media {
namespace {

// Where a centred crop starts. It is negative if the crop is the longer.
int64_t CropStart(int64_t length, int64_t crop) { return (length - crop) >> 1; }

Interval Centre(int64_t length, int64_t crop) {
  const int64_t start = CropStart(length, crop);
  return {std::max<int64_t>(start, 0), std::min(start + crop, length)};
}

std::string SizeText(Size size) {
  return absl::StrCat(size.width, " x ", size.height);
}

}  // namespace

Size ImageProcessor::Resized(Size image) const {
  if (!shortest_edge) return size.value_or(image);
  const auto [shorter, longer] = std::minmax(image.width, image.height);
  int64_t new_shorter = *shortest_edge,
          new_longer = new_shorter * longer / shorter;
  const auto a = static_cast<double>(shorter), b = static_cast<double>(longer);
  // In floating point, as there: the longer side often ends up one short.
  if (longest_edge && b / a * static_cast<double>(new_shorter) >
                          static_cast<double>(*longest_edge)) {
    const double exact = static_cast<double>(*longest_edge) * a / b;
    new_shorter = std::max<int64_t>(std::llrint(exact), 1);
    new_longer =
        new_shorter == shorter ? longer : static_cast<int64_t>(exact * b / a);
  }
  return image.width <= image.height ? Size{new_shorter, new_longer}
                                     : Size{new_longer, new_shorter};
}

std::string ImageProcessor::ToString() const {
  constexpr std::string_view kFilters[] = {"nearest", "Lanczos", "bilinear",
                                           "bicubic", "box",     "Hamming"};
  std::string text;
  if (size || shortest_edge) {
    absl::StrAppend(
        &text, kFilters[static_cast<int>(filter)], " resize to ",
        size ? SizeText(*size)
             : absl::StrCat("a shorter side of ", *shortest_edge),
        longest_edge ? absl::StrCat(" and a longer of at most ", *longest_edge)
                     : "",
        ", ");
  }
  if (crop) absl::StrAppend(&text, "centre crop to ", SizeText(*crop), ", ");
  absl::StrAppend(&text, "scale ", scale, ", mean ", absl::StrJoin(mean, " "),
                  ", deviation ", absl::StrJoin(deviation, " "));
  return text;
}

ImagePreparation::ImagePreparation(const ImageProcessor& processor,
                                   const ImageFile& file,
                                   const ImageOptions& options)
    : processor_(processor),
      file_(file),
      resized_(processor.Resized(file.upright_size())),
      output_(processor.crop.value_or(resized_)),
      kept_{Centre(resized_.width, output_.width),
            Centre(resized_.height, output_.height)} {
  const Size upright = file.upright_size(), stored = file.header().size;
  while (options.scaled_jpeg && reduction_ < file.codec().max_reduction &&
         upright.width >= resized_.width * 2 * reduction_ &&
         upright.height >= resized_.height * 2 * reduction_) {
    reduction_ *= 2;
  }
  decoded_ = {CeilDiv(stored.width, reduction_),
              CeilDiv(stored.height, reduction_)};

  // The order shows in the rounding. Pillow resizes the upright width first,
  // unless the image is a very tall one that shrinks.
  const Orientation orientation = file.header().orientation;
  const bool height_first =
      upright.height > 100 * upright.width && resized_.height < upright.height;
  rows_first_ = height_first != orientation.transposes;
  const Size kept = orientation.Apply(kept_.size());
  halfway_ = rows_first_ ? Size{decoded_.width, kept.height}
                         : Size{kept.width, decoded_.height};
}

int64_t ImagePreparation::scratch_bytes() const {
  return decoded_.bytes() + halfway_.bytes() + 2 * kept_.size().bytes() +
         kResampleOverread;
}

// Tables of weights grow with the sides.
int64_t ImagePreparation::heap_bytes() const {
  return file_.header().codec_bytes + 128 * (decoded_.width + decoded_.height +
                                             output_.width + output_.height);
}

absl::Status ImagePreparation::Run(uint8_t* scratch, const ThreadPool& pool,
                                   float* out) const {
  const auto take = [&scratch](Size size) {
    return Pixels{std::exchange(scratch, scratch + size.bytes()), size};
  };
  Taps across = TapsFor(/*stored_columns=*/true), down = TapsFor(false);
  const Window read = {across.Rebase(), down.Rebase()};
  const Pixels decoded = take(decoded_);
  ABSL_RETURN_IF_ERROR(file_.Decode({reduction_, read, decoded, &pool}));

  const Pixels source = decoded.Crop(read);
  const Pixels resized = take({across.outputs(), down.outputs()});
  if (rows_first_) {
    const Pixels halfway = take({source.size.width, resized.size.height});
    ResampleDown(source, down, halfway);
    ResampleAcross(halfway, across, resized);
  } else {
    const Pixels halfway = take({resized.size.width, source.size.height});
    ResampleAcross(source, across, halfway);
    ResampleDown(halfway, down, resized);
  }
  const Pixels upright = take(kept_.size());
  TurnUpright(resized, file_.header().orientation, upright);
  Normalize(upright, out);
  return absl::OkStatus();
}

// Worked out for the upright image, as rounding is not symmetric.
Taps ImagePreparation::TapsFor(bool stored_columns) const {
  const auto& [stored, orientation, codec_bytes] = file_.header();
  const bool upright_columns = stored_columns != orientation.transposes;
  const int64_t pixels = stored_columns ? decoded_.width : decoded_.height;
  const double extent =
      static_cast<double>(stored_columns ? stored.width : stored.height) /
      reduction_;
  const bool reverses =
      stored_columns ? orientation.reverses_columns : orientation.reverses_rows;
  Taps taps = Taps::For(
      {.filter = processor_.filter,
       .pixels = pixels,
       .extent = extent,
       .resized = upright_columns ? resized_.width : resized_.height,
       .wanted = upright_columns ? kept_.columns : kept_.rows,
       .origin = reverses ? static_cast<double>(pixels) - extent : 0});
  if (reverses) taps.Reverse(pixels);
  return taps;
}

void ImagePreparation::Normalize(const Pixels& kept, float* out) const {
  const int64_t left =
      kept_.columns.begin - CropStart(resized_.width, output_.width);
  const int64_t top =
      kept_.rows.begin - CropStart(resized_.height, output_.height);
  for (int c = 0; c < kChannels; ++c, out += output_.pixels()) {
    std::array<float, 256> values;
    for (int level = 0; level < 256; ++level) {
      values[level] =
          (static_cast<float>(level * processor_.scale) - processor_.mean[c]) /
          processor_.deviation[c];
    }
    if (kept.size != output_) std::fill_n(out, output_.pixels(), values[0]);
    for (int64_t y = 0; y < kept.size.height; ++y) {
      const uint8_t* const levels = kept.row(y) + c;
      float* const row = out + (top + y) * output_.width + left;
      for (int64_t x = 0; x < kept.size.width; ++x)
        row[x] = values[levels[x * kChannels]];
    }
  }
}

}  // namespace tensord::media
