// Reads preprocessor_config.json.

#ifndef TENSORD_SERVER_FORMATS_HUB_IMAGE_PROCESSOR_FILE_H_
#define TENSORD_SERVER_FORMATS_HUB_IMAGE_PROCESSOR_FILE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/formats/hub/settings.h"
#include "server/media/image/processor.h"

namespace tensord::formats::hub {

// What the file leaves out, and what a bare `size` means, depend on its class
// in transformers. If it names none, `config`, the model's config.json,
// decides.
absl::StatusOr<media::ImageProcessor> ReadImageProcessor(
    const Settings& file, const Settings& config);

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_IMAGE_PROCESSOR_FILE_H_
