#include "server/formats/hub/image_processor_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace tensord::formats::hub {
namespace {

using Channels = std::array<float, media::kChannels>;

struct Statistics {
  Channels mean;
  Channels deviation;
};
constexpr Statistics kHalves = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
constexpr Statistics kImageNet = {{0.485f, 0.456f, 0.406f},
                                  {0.229f, 0.224f, 0.225f}};
constexpr Statistics kClip = {{0.48145466f, 0.4578275f, 0.40821073f},
                              {0.26862954f, 0.26130258f, 0.27577711f}};

enum class Sizing {
  kSquare,  // A bare size is both lengths.
  kShortestEdge,
  kSquareByDefault,  // But a bare size is the shortest edge.
  kCropFraction,  // ConvNeXt's: the size is the crop's, and `crop_pct` of the
                  // edge.
};

struct ProcessorClass {
  Sizing sizing;
  int64_t size;
  media::Filter filter;
  Statistics statistics = kHalves;
  bool crops = false;  // To 224 pixels, unless the file says.
  std::optional<int64_t> longest_edge;
};

const ProcessorClass* FindClass(const std::string& name) {
  using enum media::Filter;
  using enum Sizing;
  static const std::map<std::string, ProcessorClass> kClasses = {
      {"beit", {kSquare, 224, kBicubic}},
      {"bit", {kShortestEdge, 224, kBicubic, kClip, true}},
      {"blip", {kSquare, 384, kBicubic, kClip}},
      {"clip", {kShortestEdge, 224, kBicubic, kClip, true}},
      {"convnext", {kCropFraction, 384, kBicubic}},
      {"deit", {kSquare, 256, kBicubic, kHalves, true}},
      {"detr", {kShortestEdge, 800, kBilinear, kImageNet, false, 1333}},
      {"mobilenetv1", {kShortestEdge, 256, kBilinear, kHalves, true}},
      {"mobilenetv2", {kShortestEdge, 256, kBilinear, kHalves, true}},
      {"segformer", {kSquare, 512, kBilinear, kImageNet}},
      {"siglip", {kSquareByDefault, 224, kBicubic}},
      {"vit", {kSquare, 224, kBilinear}}};
  // The models that use another's class.
  static const std::map<std::string, std::string> kBorrowed = {
      {"convnextv2", "convnext"},
      {"cvt", "convnext"},
      {"regnet", "convnext"},
      {"resnet", "convnext"},
      {"dinov2", "bit"},
      {"focalnet", "bit"},
      {"swin", "vit"},
      {"swinv2", "vit"},
      {"vitmae", "vit"},
      {"vitmsn", "vit"}};
  const std::string bare = absl::StrReplaceAll(absl::AsciiStrToLower(name),
                                               {{"imageprocessorfast", ""},
                                                {"imageprocessorpil", ""},
                                                {"imageprocessor", ""},
                                                {"featureextractor", ""},
                                                {"_", ""}});
  const auto found =
      kClasses.find(kBorrowed.contains(bare) ? kBorrowed.at(bare) : bare);
  return found == kClasses.end() ? nullptr : &found->second;
}

int64_t ReadLength(const Settings& length) { return length.Integer(1, 8192); }

// A number, [height, width] or an object.
media::Size ReadSize(const Settings& size, int64_t otherwise) {
  if (size.is_null()) return {otherwise, otherwise};
  if (size.is_number()) return {ReadLength(size), ReadLength(size)};
  if (size.is_list()) {
    const std::vector<Settings> lengths = size.Items();
    if (lengths.size() == 2)
      return {ReadLength(lengths[1]), ReadLength(lengths[0])};
  }
  size.RefuseOthers({"height", "width"});
  return {ReadLength(size["width"]), ReadLength(size["height"])};
}

void ReadResize(const Settings& file, const ProcessorClass& kind,
                media::ImageProcessor& processor) {
  const Settings size = file["size"];
  bool exact = kind.sizing == Sizing::kSquare ||
               (size.is_null() && kind.sizing == Sizing::kSquareByDefault);
  if (!size.is_null() && !size.is_number())
    exact = size.is_list() || size["shortest_edge"].is_null();
  if (exact) {
    if (kind.sizing == Sizing::kCropFraction)
      size.Reject("a number, or have a shortest_edge");
    processor.size = ReadSize(size, kind.size);
    return;
  }
  int64_t edge = kind.size;
  if (size.is_null() || size.is_number()) {
    if (size.is_number()) edge = ReadLength(size);
    processor.longest_edge = file["max_size"].is_null()
                                 ? kind.longest_edge
                                 : ReadLength(file["max_size"]);
  } else {
    size.RefuseOthers({"shortest_edge", "longest_edge"});
    edge = ReadLength(size["shortest_edge"]);
    if (!size["longest_edge"].is_null())
      processor.longest_edge = ReadLength(size["longest_edge"]);
  }
  if (kind.sizing != Sizing::kCropFraction) {
    processor.shortest_edge = edge;
  } else if (edge >= 384) {
    processor.size = {edge, edge};
  } else if (const double fraction = file["crop_pct"].Real(0.875);
             fraction >= 0.1 && fraction <= 2) {
    processor.shortest_edge = std::max<int64_t>(
        1, static_cast<int64_t>(static_cast<double>(edge) / fraction));
    processor.crop = {edge, edge};
  } else {
    file["crop_pct"].Reject("from 0.1 to 2");
  }
}

Channels ReadChannels(const Settings& values, Channels channels) {
  if (values.is_number()) channels.fill(static_cast<float>(values.Real()));
  if (values.is_number() || values.is_null()) return channels;
  const std::vector<Settings> items = values.Items();
  if (items.size() != channels.size()) values.Reject("one number, or three");
  for (size_t i = 0; i < std::min(items.size(), channels.size()); ++i)
    channels[i] = static_cast<float>(items[i].Real());
  return channels;
}

}  // namespace

absl::StatusOr<media::ImageProcessor> ReadImageProcessor(
    const Settings& file, const Settings& config) {
  const Settings name = file["image_processor_type"]
                            .Or(file["feature_extractor_type"])
                            .Or(config["model_type"]);
  const ProcessorClass* const kind = FindClass(name.Text());
  if (kind == nullptr) {
    name.Refuse("tensord lacks its image processor");
    return name.status();
  }
  file.RefuseOthers({"crop_pct", "crop_size", "do_center_crop", "do_normalize",
                     "do_rescale", "do_resize", "feature_extractor_type",
                     "image_mean", "image_processor_type", "image_std",
                     "max_size", "resample", "rescale_factor", "size",
                     // These bear on labels, on batches, or on nothing.
                     "_valid_processor_keys", "do_convert_annotations",
                     "do_convert_rgb", "do_pad", "do_reduce_labels", "format",
                     "processor_class", "reduce_labels", "transformers_version",
                     "data_format", "default_to_square"});
  if (file["data_format"].Text("channels_first") != "channels_first")
    file["data_format"].Refuse();
  if (const bool square = kind->sizing == Sizing::kSquare;
      file["size"].is_number() &&
      file["default_to_square"].Flag(square) != square) {
    file["default_to_square"].Refuse();
  }

  media::ImageProcessor processor;
  processor.filter = static_cast<media::Filter>(
      file["resample"].Integer(0, 5, static_cast<int>(kind->filter)));
  if (file["do_resize"].Flag(true)) ReadResize(file, *kind, processor);
  if (file["do_center_crop"].Flag(kind->crops)) {
    if (processor.crop) file["do_center_crop"].Refuse("crop_pct crops already");
    processor.crop = ReadSize(file["crop_size"], 224);
  }
  if (file["do_rescale"].Flag(true))
    processor.scale = file["rescale_factor"].Real(1.0 / 255);
  if (file["do_normalize"].Flag(true)) {
    processor.mean = ReadChannels(file["image_mean"], kind->statistics.mean);
    processor.deviation =
        ReadChannels(file["image_std"], kind->statistics.deviation);
    if (std::ranges::count(processor.deviation, 0.0f) > 0)
      file["image_std"].Reject("without zeros");
  }
  ABSL_RETURN_IF_ERROR(file.status());
  return processor;
}

}  // namespace tensord::formats::hub
