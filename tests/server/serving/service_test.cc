#include "server/serving/inference/service.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tests/server/serving/serving.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Service = ServingTest;

TEST_F(Service, BindsInputsByNameAndCountsWhatItServes) {
  Publish("(int64[n] a, int64[n] b) => (int64[n] y) { y = Sub(a, b) }");
  Serve();
  EXPECT_THAT(Infer({{"b", {2}, {1, 2}}, {"a", {2}, {10, 10}}}).value(),
              ElementsAre(Numbers{"y", {2}, {9, 8}}));
  EXPECT_THAT(Infer({{"a", {1}, {1}}}),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("input 'b'")));
  EXPECT_THAT(Infer({{"a", {1}, {1}}, {"a", {1}, {1}}}),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("twice")));
  const ModelUsage::Totals totals = service_->Statistics("", "")->at(0).totals;
  EXPECT_EQ(totals.successes, 1);
  EXPECT_EQ(totals.failures, 2);
}

// They all wait for one plan, until that shows `pads` to be a shape input.
TEST_F(Service, RequestsThatDifferOnlyInAShapeInputGetTheirOwnPlans) {
  Publish("(int64[1] x, int64[2] pads) => (int64[n] y) { y = Pad(x, pads) }");
  Serve();
  std::vector<std::future<Answer>> answers;
  for (int64_t before = -2; before < 30; ++before) {
    answers.push_back(Start({{"x", {1}, {5}}, {"pads", {2}, {before, 0}}}));
  }
  EXPECT_FALSE(answers[0].get().ok());
  for (int64_t before = 0; before < 30; ++before) {
    std::vector<int64_t> want(before + 1);
    want.back() = 5;
    EXPECT_EQ(answers[before + 2].get().value()[0].values, want);
  }
}

// Gives the positions of the elements that are not 0.
class NonZeroStep final : public Step {
 public:
  NonZeroStep(Signature signature, Executor& executor)
      : signature_(std::move(signature)), executor_(executor) {}

  const Signature& signature() const override { return signature_; }

  void Start(std::unique_ptr<StepTask> task, Jobs&) const override {
    const TensorType input = task->inputs()[0].type;
    std::vector<int64_t> x(input.elements()), found;
    EXPECT_THAT(task->PeekInput(0, reinterpret_cast<std::byte*>(x.data())),
                IsOk());
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      if (x[i] != 0) found.push_back(i);
    }
    const TensorType type{DType::kInt64, {std::ssize(found)}};
    EXPECT_THAT(task->Accept({input}, {type}), IsOk());
    HeldBuffer elements{*executor_.budget().Reserve(type.bytes()),
                        executor_.buffers().Take(type.bytes())};
    std::ranges::copy(found, reinterpret_cast<int64_t*>(elements.data.get()));
    Result result;
    result.outputs.emplace_back(type, std::move(elements));
    task->Finish(std::move(result));
  }

 private:
  const Signature signature_;
  Executor& executor_;
};

TEST_F(Service, AResultsShapeMayDependOnItsData) {
  Publish("(int64[n] x) => (int64[m] y) { y = Identity(x) }");
  compile_ = [this](std::unique_ptr<const Model> model) {
    return std::make_shared<NonZeroStep>(model->signature(), executor_);
  };
  Serve();
  EXPECT_THAT(Infer({{"x", {3}, {0, 4, 0}}}).value(),
              ElementsAre(Numbers{"y", {1}, {1}}));
  EXPECT_THAT(Infer({{"x", {3}, {4, 0, 4}}}).value(),
              ElementsAre(Numbers{"y", {2}, {0, 2}}));
}

}  // namespace
}  // namespace tensord::test
