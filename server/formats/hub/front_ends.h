// Joins a network to what the rest of its folder says.

#ifndef TENSORD_SERVER_FORMATS_HUB_FRONT_ENDS_H_
#define TENSORD_SERVER_FORMATS_HUB_FRONT_ENDS_H_

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/formats/hub/hub_model.h"
#include "server/formats/hub/settings.h"

namespace tensord::formats::hub {

struct Folder {
  std::filesystem::path path;
  Settings config;  // config.json.
  bool has_head;    // For classification.
  std::shared_ptr<const std::vector<std::string>> labels;
};

absl::StatusOr<HubModel> ForImages(const Folder& folder,
                                   const media::ImageProcessor& processor,
                                   std::unique_ptr<const Model> network);
absl::StatusOr<HubModel> ForText(const Folder& folder,
                                 std::unique_ptr<const Model> network);

// For a network that is not of a kind that we can feed.
inline constexpr std::string_view kServeBare =
    "to serve an ONNX file bare, put it in a folder of its own";

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_FRONT_ENDS_H_
