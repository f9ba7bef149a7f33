#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/hub/extended_model.h"
#include "server/formats/hub/front_ends.h"

namespace tensord::formats::hub {

absl::StatusOr<HubModel> ForImages(const Folder& folder,
                                   const media::ImageProcessor& processor,
                                   std::unique_ptr<const Model> network) {
  const Signature& ports = network->signature();
  const std::string description = "images: " + processor.ToString();
  const media::Size size =
      processor.crop.value_or(processor.Resized({640, 480}));
  ImageFrontEnd front = {.processor = processor, .pixels = -1};
  std::vector<TensorType> example;
  for (int i = 0; i < std::ssize(ports.inputs); ++i) {
    const Port& port = ports.inputs[i];
    TensorType type = {DType::kFloat32,
                       {1, media::kChannels, size.height, size.width}};
    if (port.name == "pixel_values" || ports.inputs.size() == 1) {
      front.pixels = i;
    } else if (port.name == "pixel_mask") {
      front.mask = i;
      type = MaskType(port, size);
    } else if (port.optional) {
      continue;
    } else {
      return absl::UnimplementedError(
          absl::StrCat("the network's input ", Quote(port.name),
                       " is not made of an image; ", kServeBare));
    }
    if (!port.Takes(type)) {
      return Invalid(
          "preprocessor_config.json gives ", ToString(type),
          ", but the network's input ", Quote(port.name), " is ",
          ToString(TensorType{port.dtype, port.shape.value_or(type.shape)}));
    }
    if (std::ssize(example) == i) example.push_back(std::move(type));
  }
  if (front.pixels < 0)
    return Invalid("the network has no input 'pixel_values'");

  Signature signature = {ports.platform,
                         {{.name = "image",
                           .dtype = DType::kUint8,
                           .shape = Dims{Port::kAnyLength},
                           .content = Port::Content::kFiles}},
                         ports.outputs};
  for (Port& output : signature.outputs) {
    if (output.shape && !output.shape->empty())
      output.shape->front() = Port::kAnyLength;
    if (output.name == "logits" ||
        (folder.has_head && ports.outputs.size() == 1))
      output.labels = folder.labels;
  }
  return HubModel{.signature = std::move(signature),
                  .front_end = front,
                  .network = Extend(std::move(network), {}, std::move(example)),
                  .description = description};
}

}  // namespace tensord::formats::hub
