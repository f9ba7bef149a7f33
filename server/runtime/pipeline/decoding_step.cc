#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/runtime/pipeline/fan_out.h"
#include "server/runtime/pipeline/image_files.h"
#include "server/runtime/pipeline/steps.h"

namespace tensord {
namespace {

bool TakesPixels(const Port& port) {
  return port.dtype == DType::kUint8 && !port.quantization && port.shape &&
         (port.shape->size() == 3 || port.shape->size() == 4) &&
         port.shape->back() == media::kChannels;
}

// Runs the network once, on the request's inputs with its files decoded.
class Decoder final : public Feeder {
 public:
  Decoder(const std::vector<Port>& ports, const media::ImageOptions& options)
      : ports_(ports), options_(options) {}

  bool begins_quickly(const StepTask& task) const override {
    return OpensQuickly(task);
  }

  absl::StatusOr<int64_t> Begin(const HeldRequest& request) override {
    request_ = &request;
    for (int i = 0; i < std::ssize(request.task().inputs()); ++i) {
      ABSL_ASSIGN_OR_RETURN(inputs_.emplace_back(), Open(i));
    }
    return 1;
  }

  int64_t cost(int64_t /*item*/) const override {
    int64_t time = 1;
    for (const Input& input : inputs_) {
      for (const media::ImageFile& file : input.files)
        time += file.decoding_time();
    }
    return time;
  }

  absl::StatusOr<Feed> Prepare(int64_t /*item*/,
                               ThreadPool& pool) const override {
    const absl::Span<const int> outputs = request_->task().outputs();
    Feed feed = {.outputs = {outputs.begin(), outputs.end()}};
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      const Input& input = inputs_[i];
      ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                            input.files.empty()
                                ? Tensor(input.type, request_->input(i).data())
                                : Decode(input, pool));
      feed.Add(input.port, std::move(tensor));
      feed.images += std::ssize(input.files);
    }
    return feed;
  }

 private:
  struct Input {
    int port;
    TensorType type;                      // As the network gets it.
    std::vector<media::ImageFile> files;  // None for numbers.
  };

  absl::StatusOr<Input> Open(int index) const {
    const StepTask::Input& given = request_->task().inputs()[index];
    const Port& port = ports_[given.port];
    Input input = {given.port, given.type};
    if (!given.strings && !port.decoder) return input;
    const std::string about = "input " + Quote(port.name) + ": ";
    std::vector<std::string_view> files = {
        {reinterpret_cast<const char*>(request_->input(index).data()),
         static_cast<size_t>(given.type.bytes())}};
    if (given.strings) {
      ABSL_ASSIGN_OR_RETURN(files, request_->Strings(index),
                            _.SetPrepend() << about);
    }
    const Dims& wanted = port.shape.value();
    if (wanted.size() == 3 && files.size() > 1)
      return Invalid(about, "has ", files.size(),
                     " files, but the model takes one image");
    ABSL_ASSIGN_OR_RETURN(input.files, OpenImages(port.name, files, options_));

    const media::Size size = input.files[0].upright_size();
    const auto other =
        std::ranges::find_if(input.files, [&](const media::ImageFile& file) {
          return file.upright_size() != size;
        });
    if (other != input.files.end()) {
      return Invalid(
          AboutElement(port.name, other - input.files.begin()),
          "its size is not the first's; send them in separate requests");
    }
    input.type = {DType::kUint8, {size.height, size.width, wanted.back()}};
    if (wanted.size() == 4)
      input.type.shape.insert(input.type.shape.begin(), std::ssize(files));
    if (!port.Takes(input.type)) {
      return Invalid(about, "decodes to ", ToString(input.type.shape),
                     ", but the model takes ", ToString(wanted));
    }
    return input;
  }

  absl::StatusOr<Tensor> Decode(const Input& input, ThreadPool& pool) const {
    const Port& port = ports_[input.port];
    const media::PixelFormat format =
        port.decoder.value_or(media::PixelFormat::kRgb);
    Executor& executor = request_->executor();
    ABSL_ASSIGN_OR_RETURN(Tensor pixels, AllocateTensor(executor, input.type),
                          _.SetPrepend()
                              << "input " << Quote(port.name) << ": ");
    const int64_t each = input.type.bytes() / std::ssize(input.files);
    for (int64_t i = 0; i < std::ssize(input.files); ++i) {
      const media::ImageFile& file = input.files[i];
      ABSL_ASSIGN_OR_RETURN(const HeldBuffer scratch,
                            executor.Allocate(file.ScratchBytes(format)));
      ABSL_ASSIGN_OR_RETURN(
          const Reservation heap,
          executor.budget().Reserve(file.header().codec_bytes));
      ABSL_RETURN_IF_ERROR(
          file.DecodeUpright(
              format, reinterpret_cast<uint8_t*>(scratch.data.get()), pool,
              reinterpret_cast<uint8_t*>(pixels.data()) + i * each))
              .SetPrepend()
          << AboutElement(port.name, i);
    }
    return pixels;
  }

  const std::vector<Port>& ports_;
  const media::ImageOptions options_;
  const HeldRequest* request_ = nullptr;
  std::vector<Input> inputs_;
};

class DecodingStep final : public Step {
 public:
  DecodingStep(std::shared_ptr<const Step> network,
               const media::ImageOptions& options, Executor& executor)
      : network_(std::move(network)),
        signature_(network_->signature()),
        options_(options),
        executor_(executor) {
    for (Port& port : signature_.inputs) {
      if (port.decoder || TakesPixels(port))
        port.content = Port::Content::kPixelsOrFiles;
      if (port.decoder) port.shape = Dims{Port::kAnyLength};
    }
  }

  const Signature& signature() const override { return signature_; }

  void Start(std::unique_ptr<StepTask> task, Jobs& jobs) const override {
    const auto is_file = [&](const StepTask::Input& input) {
      return input.strings || signature_.inputs[input.port].decoder;
    };
    if (std::ranges::none_of(task->inputs(), is_file))
      return network_->Start(std::move(task), jobs);
    FanOut(std::move(task),
           std::make_unique<Decoder>(network_->signature().inputs, options_),
           network_, executor_);
  }

 private:
  const std::shared_ptr<const Step> network_;
  Signature signature_;
  const media::ImageOptions options_;
  Executor& executor_;
};

}  // namespace

std::shared_ptr<const Step> WithImageDecoding(
    std::shared_ptr<const Step> network, const media::ImageOptions& options,
    Executor& executor) {
  const auto decodes = [](const Port& port) {
    return port.decoder || TakesPixels(port);
  };
  if (std::ranges::none_of(network->signature().inputs, decodes))
    return network;
  return std::make_shared<DecodingStep>(std::move(network), options, executor);
}

}  // namespace tensord
