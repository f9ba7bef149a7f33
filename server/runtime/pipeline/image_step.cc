#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "base/status.h"
#include "server/runtime/pipeline/fan_out.h"
#include "server/runtime/pipeline/image_files.h"
#include "server/runtime/pipeline/steps.h"

namespace tensord {
namespace {

class ImageStep final : public Step {
 public:
  ImageStep(Signature signature, const ImageFrontEnd& front,
            std::shared_ptr<const Step> network,
            const media::ImageOptions& options, Executor& executor)
      : signature_(std::move(signature)),
        front_(front),
        network_(std::move(network)),
        options_(options),
        executor_(executor) {}

  const Signature& signature() const override { return signature_; }

  void Start(std::unique_ptr<StepTask> task, Jobs& /*jobs*/) const override {
    FanOut(std::move(task), std::make_unique<Images>(*this), network_,
           executor_);
  }

 private:
  // The task keeps its step alive.
  class Images final : public Feeder {
   public:
    explicit Images(const ImageStep& step) : step_(step) {}

    bool begins_quickly(const StepTask& task) const override {
      return OpensQuickly(task);
    }

    absl::StatusOr<int64_t> Begin(const HeldRequest& request) override {
      outputs_ = request.task().outputs();
      ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> files,
                            request.Strings(0),
                            _.SetPrepend() << "input 'image': ");
      ABSL_ASSIGN_OR_RETURN(images_,
                            OpenImages("image", files, step_.options_));
      return std::ssize(images_);
    }

    int64_t cost(int64_t item) const override {
      return images_[item].decoding_time() + kLeastCost;
    }

    absl::StatusOr<Feed> Prepare(int64_t item,
                                 ThreadPool& pool) const override {
      Feed feed = {.outputs = {outputs_.begin(), outputs_.end()}, .images = 1};
      ABSL_RETURN_IF_ERROR(step_.Fill(images_[item], pool, feed)).SetPrepend()
          << AboutElement("image", item);
      return feed;
    }

   private:
    static constexpr int64_t kLeastCost = 2 << 20;  // Of writing a usual input.

    const ImageStep& step_;
    absl::Span<const int> outputs_;
    std::vector<media::ImageFile> images_;
  };

  absl::Status Fill(const media::ImageFile& file, ThreadPool& pool,
                    Feed& feed) const {
    const std::vector<Port>& ports = network_->signature().inputs;
    const media::ImagePreparation preparation(front_.processor, file, options_);
    const media::Size size = preparation.output_size();
    const TensorType type = {DType::kFloat32,
                             {1, media::kChannels, size.height, size.width}};
    if (!ports[front_.pixels].Takes(type)) {
      return Invalid("it comes to ", ToString(type.shape),
                     ", but the network takes ",
                     ToString(*ports[front_.pixels].shape));
    }
    ABSL_ASSIGN_OR_RETURN(Tensor pixels, AllocateTensor(executor_, type));
    ABSL_ASSIGN_OR_RETURN(const HeldBuffer scratch,
                          executor_.Allocate(preparation.scratch_bytes()));
    ABSL_ASSIGN_OR_RETURN(const Reservation heap,
                          executor_.budget().Reserve(preparation.heap_bytes()));
    ABSL_RETURN_IF_ERROR(
        preparation.Run(reinterpret_cast<uint8_t*>(scratch.data.get()), pool,
                        reinterpret_cast<float*>(pixels.data())));
    feed.Add(front_.pixels, std::move(pixels));
    if (!front_.mask) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        Tensor mask,
        AllocateTensor(executor_, MaskType(ports[*front_.mask], size)));
    std::fill_n(reinterpret_cast<int64_t*>(mask.data()), mask.type().elements(),
                1);
    feed.Add(*front_.mask, std::move(mask));
    return absl::OkStatus();
  }

  const Signature signature_;
  const ImageFrontEnd front_;
  const std::shared_ptr<const Step> network_;
  const media::ImageOptions options_;
  Executor& executor_;
};

}  // namespace

std::shared_ptr<const Step> MakeImageStep(Signature signature,
                                          const ImageFrontEnd& front,
                                          std::shared_ptr<const Step> network,
                                          const media::ImageOptions& options,
                                          Executor& executor) {
  return std::make_shared<ImageStep>(std::move(signature), front,
                                     std::move(network), options, executor);
}

}  // namespace tensord
