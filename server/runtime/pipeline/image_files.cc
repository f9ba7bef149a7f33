#include "server/runtime/pipeline/image_files.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "server/runtime/pipeline/fan_out.h"

namespace tensord {

bool OpensQuickly(const StepTask& task) {
  return std::ranges::all_of(task.inputs(), [](const StepTask::Input& input) {
    return input.type.bytes() <= (4 << 20) &&
           (!input.strings || Product(*input.strings) <= 16);
  });
}

absl::StatusOr<std::vector<media::ImageFile>> OpenImages(
    std::string_view input, absl::Span<const std::string_view> files,
    const media::ImageOptions& options) {
  std::vector<media::ImageFile> images;
  for (const std::string_view file : files) {
    ABSL_ASSIGN_OR_RETURN(
        media::ImageFile image, media::ImageFile::Open(file, options),
        _.SetPrepend() << AboutElement(input, std::ssize(images)));
    images.push_back(image);
  }
  return images;
}

}  // namespace tensord
