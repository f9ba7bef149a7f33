#include "server/formats/steps/steps.h"

#include <string>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tensord/v1/tensord.pb.h"
#include "tests/support/status_matchers.h"

namespace tensord {
namespace {

using enum absl::StatusCode;
using test::IsOk;
using test::StatusIs;
using ::testing::StartsWith;

v1::RunRequest Request(
    const std::string& steps,
    const std::string& input = "dtype: FLOAT32 shape: [1, 2, 6]") {
  v1::RunRequest request;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      absl::StrCat("input {", input, "} steps: [", steps, "]"), &request));
  return request;
}

absl::StatusOr<Graph> GraphOf(const v1::RunRequest& request) {
  return GraphOfSteps(request, Limits());
}

TensorType OutputOf(const v1::RunRequest& request) {
  const absl::StatusOr<Graph> graph = GraphOf(request);
  CHECK_OK(graph);
  return graph->type(graph->outputs[0]);
}

TEST(Steps, EachTakesTheResultOfTheLast) {
  const v1::RunRequest request = Request(R"(
      {pad {axes: 2 begin: 1 end: 3 value {real: -inf}}},
      {pool {kind: MAX window: 2 strides: 2}},
      {transpose {perm: [2, 0, 1]}},
      {reduce {kind: ARG_MAX axes: -1}})");
  EXPECT_EQ(OutputOf(request), (TensorType{DType::kInt64, {5, 1}}));
}

TEST(Steps, QuantizationGoesInAndComesOut) {
  v1::Tensor described;
  Describe(
      OutputOf(Request("{reduce {kind: MEAN axes: 0 output_quantization "
                       "{scale: 2 zero_point: -3}}}",
                       "dtype: INT8 shape: [4, 3] quantization {scale: 0.5}")),
      described);
  EXPECT_THAT(described.shape(), testing::ElementsAre(3));
  EXPECT_EQ(described.quantization().scale(), 2);
  EXPECT_EQ(described.quantization().zero_point(), -3);
}

// The two enums are converted by position.
TEST(Steps, EveryDataTypeKeepsItsName) {
  v1::RunRequest request = Request("{transpose {}}");
  for (int number = v1::BOOL; number <= v1::DataType_MAX; ++number) {
    const auto dtype = static_cast<v1::DataType>(number);
    request.mutable_input()->set_dtype(dtype);
    const TensorType output = OutputOf(request);
    EXPECT_EQ(absl::StrCat(output.dtype), v1::DataType_Name(dtype));
    v1::Tensor described;
    Describe(output, described);
    EXPECT_EQ(described.dtype(), dtype);
  }
}

TEST(Steps, ErrorsStartWithThePathOfTheField) {
  const struct {
    v1::RunRequest request;
    std::string start;
  } cases[] = {
      {v1::RunRequest(), "input: not set"},
      {Request(""), "steps: empty"},
      {Request("{}"), "steps[0]: empty"},
      {Request("{transpose {}}", "shape: 1"), "input.dtype: not set"},
      {Request("{transpose {}}", "dtype: BOOL shape: -1"), "input.shape: "},
      {Request("{pad {mode: 99}}"), "steps[0].pad.mode: 99 is unknown"},
      {Request("{pool {kind: -1}}"), "steps[0].pool.kind: -1 is unknown"},
      {Request("{transpose {}}, {reduce {kind: SUM axes: 4}}"),
       "steps[1].reduce.axes: 4 is out of range"},
  };
  for (const auto& [request, start] : cases) {
    EXPECT_THAT(GraphOf(request), StatusIs(kInvalidArgument, StartsWith(start)))
        << start;
  }
}

TEST(Steps, AnOptionFromANewerApiIsRefusedAtAnyDepth) {
  v1::RunRequest request = Request("{pad {value {real: 1}}}");
  v1::Scalar& value = *request.mutable_steps(0)->mutable_pad()->mutable_value();
  v1::Scalar::GetReflection()->MutableUnknownFields(&value)->AddVarint(77, 1);
  EXPECT_THAT(GraphOf(request),
              StatusIs(kInvalidArgument,
                       StartsWith("steps[0].pad.value: field number 77")));
}

TEST(Steps, TheirNumberAndTheirResultsAreLimited) {
  v1::RunRequest request = Request("");
  for (int i = 0; i < kMaxSteps; ++i) request.add_steps()->mutable_transpose();
  EXPECT_THAT(GraphOf(request), IsOk());
  request.add_steps()->mutable_transpose();
  EXPECT_THAT(GraphOf(request), StatusIs(kResourceExhausted));
  EXPECT_THAT(GraphOf(Request("{pad {axes: 0 end: 1000000000}}")),
              StatusIs(kResourceExhausted, StartsWith("steps[0].pad.")));
}

}  // namespace
}  // namespace tensord
