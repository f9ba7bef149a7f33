#include "server/serving/repository/repository.h"

#include <filesystem>
#include <string>

#include "server/serving/repository/config.h"
#include "server/serving/repository/layout.h"
#include "tests/server/serving/serving.h"
#include "tests/support/status_matchers.h"

namespace tensord::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Loading = ServingTest;
using Configuring = ServingTest;

std::string Adder(int amount) {
  return absl::StrCat("(int64[1] x) => (int64[1] y) <int64[1] k = {", amount,
                      "}> { y = Add(x, k) }");
}

TEST_F(Loading, AFailedReloadLeavesTheOldVersionServing) {
  Publish(Adder(1));
  Serve();
  Publish("not a graph", 2);
  EXPECT_FALSE(Reload().ok());
  EXPECT_THAT(Infer({{"x", {1}, {0}}})->at(0).values, ElementsAre(1));
  Publish(Adder(2), 2);
  EXPECT_THAT(Reload(), IsOk());
  EXPECT_THAT(Infer({{"x", {1}, {0}}})->at(0).values, ElementsAre(2));
}

TEST_F(Loading, AFileOfTheSameSizeAndTimeIsAChange) {
  Publish(Adder(1));
  Publish(Adder(2), 2);
  const fs::path served = root_ / "m/1/model.onnxtxt";
  fs::rename(root_ / "m/2/model.onnxtxt", root_ / "next");
  fs::last_write_time(root_ / "next", fs::last_write_time(served));
  const size_t before = Fingerprint(root_ / "m");
  EXPECT_EQ(Fingerprint(root_ / "m"), before);
  fs::rename(root_ / "next", served);
  EXPECT_NE(Fingerprint(root_ / "m"), before);
}

TEST_F(Configuring, ReshapesOpenLengthsAndStillTakesTheModelsShape) {
  Publish("(int64[b, 1, n, 2] x) => (int64[b, 1, n, 2] y) { y = Neg(x) }");
  Write("config.pbtxt", R"(max_batch_size: 4
      input { name: "x" dims: [-1, 2] reshape { shape: [1, -1, 2] } }
      output { name: "y" dims: [-1, 2, 1, 1] reshape { shape: [1, -1, 2] } })");
  Serve();
  EXPECT_EQ(service_->Metadata("m", "")->signature.inputs[0].shape,
            (Dims{-1, -1, 2}));
  EXPECT_THAT(Infer({{"x", {1, 2, 2}, {1, 2, 3, 4}}}).value(),
              ElementsAre(Numbers{"y", {1, 2, 2, 1, 1}, {-1, -2, -3, -4}}));
  EXPECT_THAT(Infer({{"x", {1, 1, 1, 2}, {1, 2}}}).value(),
              ElementsAre(Numbers{"y", {1, 1, 1, 2}, {-1, -2}}));
  EXPECT_THAT(Infer({{"x", {2}, {1, 2}}}).status().message(),
              HasSubstr("the model takes [-1, -1, 2]"));
}

TEST_F(Configuring, PutsTheListedOutputsFirst) {
  Publish(R"((int64[1] x) => (int64[1] a, int64[1] b, int64[1] c) {
      a = Identity(x)  b = Neg(x)  c = Add(x, x) })");
  Write("config.pbtxt", R"(output [{ name: "c" }, { name: "b" }])");
  Serve();
  EXPECT_THAT(Infer({{"x", {1}, {3}}}).value(),
              ElementsAre(Numbers{"c", {1}, {6}}, Numbers{"b", {1}, {-3}},
                          Numbers{"a", {1}, {3}}));
}

TEST_F(Configuring, NamesAllThatItIgnores) {
  Write("config.pbtxt", R"(backend: "onnxruntime" platform: "onnxruntime_onnx"
      input [{ name: "x" dims: [6] reshape { shape: [2, 2] } optional: true
               format: FORMAT_NHWC }]
      output [{ name: "z" }]  sequence_batching {})");
  Config config = ReadConfig(root_ / "m/config.pbtxt").value();
  Configure({.inputs = {{.name = "x"}}, .outputs = {{.name = "y"}}}, config);
  EXPECT_THAT(config.ignored,
              ElementsAre("backend", "format", HasSubstr("its reshape"),
                          HasSubstr("optional"), HasSubstr("output 'z'"),
                          "platform", "sequence_batching"));
}

}  // namespace
}  // namespace tensord::test
