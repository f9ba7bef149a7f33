// The image files in a request's input.

#ifndef TENSORD_SERVER_RUNTIME_PIPELINE_IMAGE_FILES_H_
#define TENSORD_SERVER_RUNTIME_PIPELINE_IMAGE_FILES_H_

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/media/image/image_file.h"
#include "server/runtime/step.h"

namespace tensord {

// Whether their headers are few enough to read on any thread.
bool OpensQuickly(const StepTask& task);

absl::StatusOr<std::vector<media::ImageFile>> OpenImages(
    std::string_view input, absl::Span<const std::string_view> files,
    const media::ImageOptions& options);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PIPELINE_IMAGE_FILES_H_
