// The inference service on a folder of models, with no transport.

#ifndef TENSORD_TESTS_SERVER_SERVING_SERVING_H_
#define TENSORD_TESTS_SERVER_SERVING_SERVING_H_

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "server/runtime/compiled_model.h"
#include "server/serving/inference/service.h"

namespace tensord::test {

// An INT64 tensor.
struct Numbers {
  std::string name;
  Dims shape;
  std::vector<int64_t> values;

  bool operator==(const Numbers&) const = default;
};

using Answer = absl::StatusOr<std::vector<Numbers>>;

class DirectCall final : public InferCall {
 public:
  explicit DirectCall(std::vector<Numbers> given) : inputs(std::move(given)) {}

  const Cancellation& cancellation() const override { return never_; }
  Clock::duration age() const override { return {}; }
  absl::Status CheckElements(int, const TensorType&) override { return {}; }
  absl::StatusOr<int64_t> CheckStrings(int, int64_t) override { return 0; }
  absl::Status ReadElements(int input, const TensorType&,
                            std::byte* out) const override {
    std::ranges::copy(inputs[input].values, reinterpret_cast<int64_t*>(out));
    return {};
  }
  void ReleaseMessage() override {}
  absl::Status CheckReplySize(int64_t) const override { return {}; }
  void Count(RequestMetrics&, const absl::Status&, const Timeline&) override {}
  void Finish(absl::StatusOr<InferResponse> response) override {
    if (!response.ok()) return answer.set_value(response.status());
    std::vector<Numbers> outputs;
    for (const auto& [name, type, elements, is_strings] : response->outputs) {
      const auto* first = reinterpret_cast<int64_t*>(elements.data.get());
      outputs.push_back(
          {std::string(name), type.shape, {first, first + type.elements()}});
    }
    answer.set_value(std::move(outputs));
  }

  const std::vector<Numbers> inputs;
  std::promise<Answer> answer;

 private:
  Cancellation never_;
};

class ServingTest : public ::testing::Test {
 protected:
  ServingTest() { std::filesystem::create_directories(root_ / "m"); }
  ~ServingTest() override { std::filesystem::remove_all(root_); }

  // Both write a file of the model "m".
  void Write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / "m" / name).parent_path());
    std::ofstream(root_ / "m" / name) << text;
  }
  void Publish(const std::string& graph, int version = 1) const {
    Write(absl::StrCat(version, "/model.onnxtxt"),
          R"(<ir_version: 9, opset_import: ["": 18]> g )" + graph);
  }

  void Serve() {
    repository_ = *Repository::Open(
        {.path = root_, .load = {&executor_, compile_}}, metrics_);
    while (!repository_->started()) std::this_thread::yield();
    service_.emplace(executor_, *repository_, metrics_);
  }

  absl::Status Reload() const {
    std::promise<absl::Status> done;
    std::future<absl::Status> result = done.get_future();
    repository_->Load("m",
                      [done = std::move(done)](absl::Status status) mutable {
                        done.set_value(std::move(status));
                      });
    return result.get();
  }

  std::future<Answer> Start(std::vector<Numbers> inputs) const {
    auto call = std::make_unique<DirectCall>(std::move(inputs));
    std::future<Answer> answer = call->answer.get_future();
    InferRequest request{.model = "m"};
    for (const Numbers& input : call->inputs) {
      request.inputs.push_back({input.name, "INT64", input.shape});
    }
    service_->Infer(std::move(request), std::move(call), /*pipelined=*/false);
    return answer;
  }
  Answer Infer(std::vector<Numbers> inputs) const {
    return Start(std::move(inputs)).get();
  }

  const std::filesystem::path root_ =
      absl::StrCat(::testing::TempDir(), "tensord-serving-", getpid());
  Metrics metrics_;
  Executor executor_{{.threads = 2}, metrics_};
  Compile compile_ = [this](std::unique_ptr<const Model> model) {
    return CompiledModel::Create(std::move(model), executor_);
  };
  std::unique_ptr<Repository> repository_;
  std::optional<InferenceService> service_;
};

}  // namespace tensord::test

#endif  // TENSORD_TESTS_SERVER_SERVING_SERVING_H_
