// Makes a network's input of an image file, as transformers' image processors
// do.
//
// Only what the crop keeps is resized, and only what that reads is decoded. The
// image is resized as it is stored, and turned upright when it is small.

#ifndef TENSORD_SERVER_MEDIA_IMAGE_PROCESSOR_H_
#define TENSORD_SERVER_MEDIA_IMAGE_PROCESSOR_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "kernels/core/thread_pool.h"
#include "server/media/image/image_file.h"
#include "server/media/image/taps.h"

namespace tensord::media {

// Its steps are in the order of the fields.
struct ImageProcessor {
  // At most one of these two. The second keeps the aspect ratio.
  std::optional<Size> size;
  std::optional<int64_t> shortest_edge;
  std::optional<int64_t> longest_edge;  // Bounds the second.
  Filter filter = Filter::kBilinear;

  std::optional<Size> crop;  // About the centre. Black fills what is missing.

  double scale = 1;
  std::array<float, kChannels> mean = {0, 0, 0};
  std::array<float, kChannels> deviation = {1, 1, 1};

  Size Resized(Size image) const;

  // For the log.
  std::string ToString() const;
};

// One file's way through a processor, which must outlive it.
class ImagePreparation {
 public:
  ImagePreparation(const ImageProcessor& processor, const ImageFile& file,
                   const ImageOptions& options);

  Size output_size() const { return output_; }

  // The memory that Run() is given, and about what it allocates besides.
  int64_t scratch_bytes() const;
  int64_t heap_bytes() const;

  // Writes [channels, height, width].
  absl::Status Run(uint8_t* scratch, const ThreadPool& pool, float* out) const;

 private:
  Taps TapsFor(bool stored_columns) const;
  void Normalize(const Pixels& kept, float* out) const;

  const ImageProcessor& processor_;
  const ImageFile file_;
  const Size resized_;  // This and the next two are upright.
  const Size output_;
  Window kept_;  // What the crop takes of the resized image.
  int reduction_ = 1;
  Size decoded_;
  bool rows_first_;  // Whether the stored rows are resized before the columns.
  Size halfway_;     // At most, between the two.
};

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_IMAGE_PROCESSOR_H_
