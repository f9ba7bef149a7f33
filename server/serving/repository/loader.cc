#include "server/serving/repository/loader.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "server/formats/common/text_file.h"
#include "server/formats/hub/reader.h"
#include "server/formats/onnx/reader.h"
#include "server/formats/tflite/reader.h"
#include "server/runtime/pipeline/steps.h"
#include "server/serving/repository/config.h"
#include "server/serving/repository/layout.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

using AssembleHere =
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Step>>(
        const inference::ModelConfig&)>;

constexpr int64_t kMaxLabelBytes = 16 << 20;

absl::StatusOr<std::vector<std::string>> ReadLabelFile(const fs::path& model,
                                                       const fs::path& name) {
  if (name.is_absolute() || std::ranges::count(name, "..") > 0)
    return absl::InvalidArgumentError("it is outside the model's folder");
  ABSL_ASSIGN_OR_RETURN(const std::string text,
                        formats::ReadTextFile(model / name, kMaxLabelBytes));
  std::vector<std::string> labels = formats::SplitLines(text);
  for (std::string& label : labels) absl::StripAsciiWhitespace(&label);
  return labels;
}

class Loader {
 public:
  Loader(std::string name, fs::path path, const LoadOptions& options,
         AssembleHere assemble)
      : name_(std::move(name)),
        path_(std::move(path)),
        options_(options),
        assemble_(assemble) {}

  absl::Status Load(Loaded& loaded) {
    ABSL_ASSIGN_OR_RETURN(config_, ReadConfig(path_ / "config.pbtxt"));
    ABSL_ASSIGN_OR_RETURN(const auto folders, FindVersions(path_));
    std::vector<int64_t> versions;
    versions.reserve(folders.size());
    for (const auto& [version, folder] : folders) versions.push_back(version);
    versions = ChooseVersions(config_, std::move(versions));
    if (versions.empty())
      return absl::NotFoundError(
          "config.pbtxt: version_policy names no version that exists");
    absl::Status first_failure;
    for (const int64_t version : versions) {
      auto served = std::make_unique<ServedModel>();
      served->name = name_;
      served->version = version;
      if (absl::Status status = LoadVersion(folders.at(version), *served);
          status.ok()) {
        AttachLabels(served->signature);
        loaded.versions.push_back(std::move(served));
      } else if (first_failure.ok()) {
        first_failure = std::move(status);
        loaded.failed_version = absl::StrCat(version);
      }
    }
    if (!config_.fields.name().empty() && config_.fields.name() != name_)
      config_.ignored.insert("name");
    LOG_IF(WARNING, !config_.ignored.empty())
        << "model " << Quote(name_) << ": config.pbtxt: ignoring "
        << absl::StrJoin(config_.ignored, ", ");
    return first_failure;
  }

 private:
  bool Has(const fs::path& file) const {
    std::error_code ignored;
    return fs::exists(path_ / file, ignored);
  }

  absl::Status LoadVersion(const fs::path& folder, ServedModel& served) {
    if (!Has("config.pbtxt") && IsHubFolder(folder))
      return LoadHubFolder(folder, served);
    const absl::StatusOr<fs::path> file =
        FindModelFile(folder, config_.fields.default_model_filename());
    if (absl::IsNotFound(file.status()) &&
        config_.fields.has_ensemble_scheduling()) {
      config_.ignored.erase("platform");
      served.ensemble = std::make_shared<inference::ModelEnsembling>(
          config_.fields.ensemble_scheduling());
      ABSL_ASSIGN_OR_RETURN(served.step, assemble_(config_.fields),
                            _.SetPrepend() << "config.pbtxt: ");
    } else {
      if (config_.fields.has_ensemble_scheduling())
        config_.ignored.insert("ensemble_scheduling (there is a model file)");
      ABSL_RETURN_IF_ERROR(file.status()).SetAppend()
          << (Has("config.json")
                  ? "; a hub folder needs weights, no config.pbtxt, and "
                    "tokenizer.json, vocab.txt or "
                    "a preprocessor_config.json for images"
                  : "");
      const auto read = absl::EndsWithIgnoreCase(file->native(), ".tflite")
                            ? ReadTfliteModel
                            : ReadOnnxModel;
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<const Model> model,
                            read(*file, &options_.executor->model_memory()));
      ABSL_ASSIGN_OR_RETURN(served.step, options_.compile(std::move(model)));
      served.step =
          WithImageDecoding(served.step, options_.image, *options_.executor);
    }
    served.signature = Configure(served.step->signature(), config_);
    return absl::OkStatus();
  }

  absl::Status LoadHubFolder(const fs::path& folder, ServedModel& served) {
    Executor& executor = *options_.executor;
    ABSL_ASSIGN_OR_RETURN(
        HubModel hub,
        ReadHubFolder(folder, options_.hub_file, &executor.model_memory()));
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Step> network,
                          options_.compile(std::move(hub.network)));
    served.signature = Configure(hub.signature, config_);
    if (auto* text = std::get_if<TextFrontEnd>(&hub.front_end)) {
      served.step =
          MakeTextStep(hub.signature, std::move(*text), network, executor);
    } else {
      served.step =
          MakeImageStep(hub.signature, std::get<ImageFrontEnd>(hub.front_end),
                        network, options_.image, executor);
    }
    if (hub.bare) {
      served.network = std::make_shared<ServedModel>();
      served.network->name = absl::StrCat(name_, kNetworkSuffix);
      served.network->version = served.version;
      served.network->step = network;
      served.network->signature = Configure(*hub.bare, config_);
    }
    LOG(INFO) << "model " << Quote(name_) << ": " << hub.description;
    return absl::OkStatus();
  }

  // A model serves without its labels, as it does without the rest of its
  // config.
  void AttachLabels(ServedSignature& signature) {
    for (const inference::ModelOutput& output : config_.fields.output()) {
      const auto port =
          std::ranges::find_if(signature.outputs, [&](const Port& port) {
            return port.name == output.name() ||
                   std::ranges::count(port.aliases, output.name());
          });
      if (output.label_filename().empty() || port == signature.outputs.end())
        continue;
      absl::StatusOr<std::vector<std::string>> labels =
          ReadLabelFile(path_, output.label_filename());
      if (labels.ok()) {
        port->labels =
            std::make_shared<std::vector<std::string>>(*std::move(labels));
      } else {
        config_.ignored.insert(
            absl::StrCat("label_filename ", Quote(output.label_filename()),
                         " (", labels.status().message(), ")"));
      }
    }
  }

  const std::string name_;
  const fs::path path_;
  const LoadOptions& options_;
  const AssembleHere assemble_;
  Config config_;
};

}  // namespace

Loaded LoadModel(const std::string& name, const fs::path& path,
                 const LoadOptions& options, AssembleHere assemble) {
  Loaded loaded;
  loaded.status = Loader(name, path, options, assemble).Load(loaded);
  return loaded;
}

}  // namespace tensord
