#include "server/formats/hub/reader.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "server/formats/hub/architectures.h"
#include "server/formats/hub/checkpoint.h"
#include "server/formats/hub/front_ends.h"
#include "server/formats/hub/image_processor_file.h"
#include "server/formats/onnx/reader.h"

namespace tensord {
namespace formats::hub {
namespace {

namespace fs = std::filesystem;

// The first of `names` that the folder has.
std::optional<std::string> FirstOf(const fs::path& folder,
                                   const std::vector<std::string>& names) {
  std::error_code ignored;
  for (const std::string& name : names) {
    if (fs::exists(fs::symlink_status(folder / name, ignored))) return name;
  }
  return std::nullopt;
}

std::optional<std::string> FindWeights(const fs::path& folder,
                                       const std::string& preferred) {
  std::vector<std::string> names = {
      "model.onnx", "onnx/model.onnx", "model.safetensors",
      // The rest are found only to be refused.
      "model.safetensors.index.json", "pytorch_model.bin", "onnx"};
  if (!preferred.empty()) {
    const std::string file =
        preferred.ends_with(".onnx") ? preferred : preferred + ".onnx";
    names.insert(names.begin(), {file, "onnx/" + file});
  }
  return FirstOf(folder, names);
}

// Null if there is none. transformers now writes it into a processor's own
// file.
absl::StatusOr<Settings> ReadPreprocessor(const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const Settings whole,
                        Settings::Read(folder, "processor_config.json"));
  if (!whole["image_processor"].is_null()) return whole["image_processor"];
  return Settings::Read(folder, "preprocessor_config.json");
}

// A folder that pools is an embedder, whatever its encoder was once trained
// for.
bool ListsPooling(const fs::path& folder) {
  const absl::StatusOr<Settings> modules =
      Settings::Read(folder, "modules.json");
  return modules.ok() &&
         std::ranges::any_of(modules->Items(), [](const Settings& module) {
           return module["type"].Text("").ends_with(".Pooling");
         });
}

std::shared_ptr<const std::vector<std::string>> ReadLabels(
    const Settings& id2label) {
  auto labels = std::make_shared<std::vector<std::string>>();
  for (const auto& [key, label] : id2label.Entries()) {
    size_t index = 0;
    if (!absl::SimpleAtoi(key, &index) || index >= kMaxWidth) {
      label.Reject("under a class's number");
      break;
    }
    if (index >= labels->size()) labels->resize(index + 1);
    (*labels)[index] = label.Text();
  }
  return labels;
}

// Whether the network ends in a classifier. Refuses other heads if `strict`,
// but for those of pretraining, which an embedder's file often still names.
bool HasHead(const Settings& config, bool strict) {
  for (const Settings& entry : config["architectures"].Items()) {
    const std::string name = entry.Text();
    if (name.ends_with("ForSequenceClassification") ||
        name.ends_with("ForImageClassification"))
      return true;
    if (strict && name.find("For") != std::string::npos &&
        !name.ends_with("ForMaskedLM") && !name.ends_with("ForPreTraining")) {
      entry.Refuse(kServeBare);
    }
  }
  return false;
}

absl::StatusOr<std::unique_ptr<const Model>> ReadNetwork(
    const Folder& folder, const std::string& file, ModelMemory* memory) {
  if (file.ends_with(".onnx")) return ReadOnnxModel(folder.path / file, memory);
  if (file == "onnx")
    return absl::NotFoundError(
        "there is no onnx/model.onnx; name another file with --hub-file");
  if (file != "model.safetensors") {
    return absl::UnimplementedError(absl::StrCat(
        file,
        file.ends_with(".bin") ? " is pickled, and could run code"
                               : " is in shards",
        "; save the weights as one model.safetensors, or export them to ONNX"));
  }
  const Settings& config = folder.config;
  const std::string type = config["model_type"].Text();
  std::optional<Architecture> architecture =
      DescribeEncoder(config, folder.has_head);
  if (type == "resnet") architecture = DescribeResNet(config, folder.has_head);
  if (type == "vit") architecture = DescribeVit(config, folder.has_head);
  if (!architecture)
    config["model_type"].Refuse("export the network to model.onnx");
  ABSL_RETURN_IF_ERROR(config.status());
  return ReadCheckpoint(std::move(architecture).value(), folder.path / file,
                        OpenAccount(memory));
}

absl::StatusOr<HubModel> Read(const fs::path& path, const std::string& file,
                              ModelMemory* memory) {
  ABSL_ASSIGN_OR_RETURN(const Settings config,
                        Settings::Read(path, "config.json"));
  const bool is_onnx = file.ends_with(".onnx");
  std::optional<media::ImageProcessor> processor;
  if (FirstOf(path, {"adapter_config.json"})) {
    return absl::UnimplementedError(
        "adapter_config.json: adapters are not supported; merge it into the "
        "weights");
  }
  ABSL_ASSIGN_OR_RETURN(const Settings preprocessor, ReadPreprocessor(path));
  if (!preprocessor.is_null()) {
    ABSL_ASSIGN_OR_RETURN(processor, ReadImageProcessor(preprocessor, config));
  }
  const Folder folder = {
      path, config,
      !ListsPooling(path) && HasHead(config, /*strict=*/!processor || !is_onnx),
      ReadLabels(config["id2label"])};
  ABSL_RETURN_IF_ERROR(config.status());
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<const Model> network,
                        ReadNetwork(folder, file, memory));
  Signature bare = network->signature();
  ABSL_ASSIGN_OR_RETURN(HubModel model,
                        processor
                            ? ForImages(folder, *processor, std::move(network))
                            : ForText(folder, std::move(network)));
  for (Port& output : bare.outputs) {
    if (output.name == "logits") output.labels = folder.labels;
  }
  if (is_onnx) model.bare = std::move(bare);
  model.description = absl::StrCat(Printable(file), " on ", model.description);
  return model;
}

}  // namespace
}  // namespace formats::hub

bool IsHubFolder(const std::filesystem::path& folder) {
  using formats::hub::FirstOf;
  if (!FirstOf(folder, {"config.json"}) ||
      !formats::hub::FindWeights(folder, ""))
    return false;
  const auto preprocessor = formats::hub::ReadPreprocessor(folder);
  if (!preprocessor.ok()) return true;  // Loading it will say what is wrong.
  // Models of sound have a file of the same name.
  return preprocessor->is_null()
             ? FirstOf(folder, {"tokenizer.json", "vocab.txt"}).has_value()
             : (*preprocessor)["sampling_rate"].is_null();
}

absl::StatusOr<HubModel> ReadHubFolder(const std::filesystem::path& folder,
                                       std::string_view preferred,
                                       ModelMemory* memory) {
  const std::string file =
      formats::hub::FindWeights(folder, std::string(preferred))
          .value_or("model.safetensors");
  return formats::hub::Read(folder, file, memory);
}

}  // namespace tensord
