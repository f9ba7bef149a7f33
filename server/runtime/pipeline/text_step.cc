#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/media/text/unicode.h"
#include "server/runtime/pipeline/fan_out.h"
#include "server/runtime/pipeline/steps.h"

namespace tensord {
namespace {

// So much text takes about as long to tokenize as to hand to another thread.
constexpr int64_t kQuickTextBytes = 2 << 10;
constexpr int64_t kCostPerTextByte = 1000;

template <typename T>
void FillTokens(TextFrontEnd::Role role, const media::Encoding& encoding,
                T* out) {
  const size_t count = encoding.ids.size();
  switch (role) {
    case TextFrontEnd::Role::kIds:
      std::ranges::copy(encoding.ids, out);
      break;
    case TextFrontEnd::Role::kTypes:
      std::ranges::copy(encoding.types, out);
      break;
    case TextFrontEnd::Role::kMask:
      std::fill_n(out, count, 1);
      break;
    case TextFrontEnd::Role::kPositions:
      std::iota(out, out + count, 0);
      break;
  }
}

class Texts final : public Feeder {
 public:
  Texts(const TextFrontEnd& front, const std::vector<Port>& ports,
        Executor& executor)
      : front_(front), ports_(ports), executor_(executor) {}

  bool begins_quickly(const StepTask& task) const override {
    // Checking UTF-8 is far quicker than counting tokens.
    const int64_t most =
        task.text_options().truncate ? 256 * kQuickTextBytes : kQuickTextBytes;
    return std::ranges::all_of(task.inputs(),
                               [&](const StepTask::Input& input) {
                                 return input.type.bytes() <= most;
                               });
  }

  absl::StatusOr<int64_t> Begin(const HeldRequest& request) override {
    options_ = request.task().text_options();
    ABSL_RETURN_IF_ERROR(FindPrompt());
    ABSL_ASSIGN_OR_RETURN(firsts_, Read(request, 0, "text"));
    if (request.task().inputs().size() > 1) {
      ABSL_ASSIGN_OR_RETURN(seconds_, Read(request, 1, "text_pair"));
      if (firsts_.size() == 1)
        firsts_.resize(seconds_.size(), std::string_view(firsts_[0]));
      if (firsts_.size() != seconds_.size()) {
        return Invalid("input 'text': has ", firsts_.size(),
                       " elements, but needs 1, or the ", seconds_.size(),
                       " of 'text_pair'");
      }
    }
    // A request that will be refused should not be run first.
    for (int64_t i = 0; i < std::ssize(firsts_) && !options_.truncate; ++i) {
      if (request.task().cancellation().requested) return Cancelled();
      ABSL_RETURN_IF_ERROR(Encode(i).status()).SetPrepend()
          << AboutElement("text", i);
    }
    return std::ssize(firsts_);
  }

  int64_t cost(int64_t item) const override {
    const int64_t bytes = std::ssize(firsts_[item]) +
                          (seconds_.empty() ? 0 : std::ssize(seconds_[item]));
    return bytes <= kQuickTextBytes
               ? 0
               : kCostPerTextByte * std::min(bytes, 16 * front_.max_tokens);
  }

  absl::StatusOr<Feed> Prepare(int64_t item,
                               ThreadPool& /*pool*/) const override {
    ABSL_ASSIGN_OR_RETURN(const media::Encoding encoding, Encode(item),
                          _.SetPrepend() << AboutElement("text", item));
    Feed feed = {.outputs = {prompt_->output},
                 .tokens = std::ssize(encoding.ids)};
    for (int port = 0; port < std::ssize(ports_); ++port) {
      const DType dtype = ports_[port].dtype;
      ABSL_ASSIGN_OR_RETURN(
          Tensor tensor, AllocateTensor(executor_, {dtype, {1, feed.tokens}}));
      dtype == DType::kInt64
          ? FillTokens(front_.inputs[port], encoding,
                       reinterpret_cast<int64_t*>(tensor.data()))
          : FillTokens(front_.inputs[port], encoding,
                       reinterpret_cast<int32_t*>(tensor.data()));
      feed.Add(port, std::move(tensor));
    }
    return feed;
  }

 private:
  absl::Status FindPrompt() {
    if (const auto found = front_.prompts.find(options_.prompt_name);
        found != front_.prompts.end()) {
      prompt_ = &found->second;
      return absl::OkStatus();
    }
    std::vector<std::string> names;
    for (const auto& [name, prompt] : front_.prompts) {
      if (!name.empty()) names.push_back(Quote(name));
    }
    return Invalid(
        "prompt_name: is ", Quote(options_.prompt_name), ", but the model has ",
        names.empty() ? "no prompts" : "only " + absl::StrJoin(names, ", "));
  }

  static absl::StatusOr<std::vector<std::string_view>> Read(
      const HeldRequest& request, int index, std::string_view name) {
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string_view> texts,
                          request.Strings(index),
                          _.SetPrepend() << "input " << Quote(name) << ": ");
    for (int64_t i = 0; i < std::ssize(texts); ++i) {
      ABSL_RETURN_IF_ERROR(media::CheckUtf8(texts[i])).SetPrepend()
          << AboutElement(name, i);
    }
    return texts;
  }

  absl::StatusOr<media::Encoding> Encode(int64_t item) const {
    std::string prompted;
    std::string_view first = firsts_[item];
    if (!prompt_->text.empty())
      first = prompted = absl::StrCat(
          prompt_->text, first.substr(0, media::kMaxTextBytes + 4));
    const media::Tokenizer& tokenizer = front_.tokenizer;
    ABSL_ASSIGN_OR_RETURN(
        media::Encoding encoding,
        seconds_.empty()
            ? tokenizer.Encode(first, front_.max_tokens)
            : tokenizer.EncodePair(first, seconds_[item], front_.max_tokens,
                                   options_.max_pair_tokens));
    if (encoding.truncated && !options_.truncate) {
      return Invalid("it is longer than the model's ", front_.max_tokens,
                     " tokens, and truncate is false");
    }
    if (encoding.ids.empty()) return Invalid("it has no tokens");
    if (!front_.uses_types) std::ranges::fill(encoding.types, 0);
    return encoding;
  }

  const TextFrontEnd& front_;
  const std::vector<Port>& ports_;
  Executor& executor_;
  TextOptions options_;
  const TextFrontEnd::Prompt* prompt_ = nullptr;
  std::vector<std::string_view> firsts_;
  std::vector<std::string_view> seconds_;  // Empty without pairs.
};

class TextStep final : public Step {
 public:
  TextStep(Signature signature, TextFrontEnd front,
           std::shared_ptr<const Step> network, Executor& executor)
      : signature_(std::move(signature)),
        front_(std::move(front)),
        network_(std::move(network)),
        executor_(executor) {}

  const Signature& signature() const override { return signature_; }

  void Start(std::unique_ptr<StepTask> task, Jobs& /*jobs*/) const override {
    FanOut(std::move(task),
           std::make_unique<Texts>(front_, network_->signature().inputs,
                                   executor_),
           network_, executor_);
  }

 private:
  const Signature signature_;
  const TextFrontEnd front_;
  const std::shared_ptr<const Step> network_;
  Executor& executor_;
};

}  // namespace

std::shared_ptr<const Step> MakeTextStep(Signature signature,
                                         TextFrontEnd front,
                                         std::shared_ptr<const Step> network,
                                         Executor& executor) {
  return std::make_shared<TextStep>(std::move(signature), std::move(front),
                                    std::move(network), executor);
}

}  // namespace tensord
