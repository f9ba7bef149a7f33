#include <algorithm>
#include <numeric>
#include <optional>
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
    const bool counts = !task.text_options().truncate;
    return std::ranges::all_of(
        task.inputs(), [&](const StepTask::Input& input) {
          const bool may_be_shared =
              task.inputs().size() > 1 && input.port == 0;
          return input.type.bytes() <=
                 (counts || may_be_shared ? 1 : 256) * kQuickTextBytes;
        });
  }

  absl::StatusOr<int64_t> Begin(const HeldRequest& request) override {
    options_ = request.task().text_options();
    ABSL_RETURN_IF_ERROR(FindPrompt());
    ABSL_ASSIGN_OR_RETURN(firsts_, Read(request, 0, "text"));
    if (request.task().inputs().size() > 1) {
      ABSL_ASSIGN_OR_RETURN(seconds_, Read(request, 1, "text_pair"));
      if (firsts_.size() == 1) {
        ABSL_ASSIGN_OR_RETURN(shared_first_,
                              front_.tokenizer.BeginPairs(Prompted(firsts_[0]),
                                                          front_.max_tokens),
                              _.SetPrepend() << AboutElement("text", 0));
        firsts_.assign(seconds_.size(), "");
      }
      if (firsts_.size() != seconds_.size()) {
        return Invalid("input 'text': has ", firsts_.size(),
                       " elements, but needs 1, or the ", seconds_.size(),
                       " of 'text_pair'");
      }
    }
    // A request that will be refused should not be run first. But this holds a
    // worker, so the rest of a long one is checked as it comes.
    int64_t unchecked = options_.truncate ? 0 : 1 << 20;
    for (int64_t i = 0; i < std::ssize(firsts_) && unchecked > 0; ++i) {
      ABSL_RETURN_IF_ERROR(Encode(i).status()).SetPrepend()
          << AboutElement("text", i);
      unchecked -= BytesOf(i);
    }
    return std::ssize(firsts_);
  }

  int64_t cost(int64_t item) const override {
    const int64_t bytes = BytesOf(item);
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

  int64_t BytesOf(int64_t item) const {
    return std::ssize(firsts_[item]) +
           (seconds_.empty() ? 0 : std::ssize(seconds_[item]));
  }

  // With enough past what is read to show that it goes on.
  std::string Prompted(std::string_view text) const {
    return absl::StrCat(prompt_->text,
                        text.substr(0, media::kMaxTextBytes + 4));
  }

  absl::StatusOr<media::Encoding> Tokenize(int64_t item) const {
    const media::Tokenizer& tokenizer = front_.tokenizer;
    if (seconds_.empty())
      return tokenizer.Encode(Prompted(firsts_[item]), front_.max_tokens);
    ABSL_ASSIGN_OR_RETURN(
        const media::FirstText first,
        shared_first_
            ? *shared_first_
            : tokenizer.BeginPairs(Prompted(firsts_[item]), front_.max_tokens));
    return tokenizer.EncodePair(first, seconds_[item],
                                options_.max_pair_tokens);
  }

  absl::StatusOr<media::Encoding> Encode(int64_t item) const {
    ABSL_ASSIGN_OR_RETURN(media::Encoding encoding, Tokenize(item));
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
  std::vector<std::string_view> seconds_;         // Empty without pairs.
  std::optional<media::FirstText> shared_first_;  // Then the firsts are empty.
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
