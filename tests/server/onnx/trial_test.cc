// A trial fails the models that can never run, and no others.

#include "server/formats/common/trial.h"

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/server/onnx/onnx_models.h"

namespace tensord::test {
namespace {

using ::testing::HasSubstr;

class OnnxTrial : public OnnxTest {
 protected:
  // Of a model with these inputs and a FLOAT32 output y.
  ModelOr LoadGraph(std::string_view inputs, std::string_view body) const {
    return Load(Proto(absl::StrCat("(", inputs, R"() => (float[] y)
      <int64[1] zero = {0}, int64[1] one = {1}, int64[1] nine = {9},
       int64[2] rows = {7, 3}, int64[4] crop = {-300, 0, 1, 0},
       float[3] three = {1, 2, 3}, float[4] four = {1, 2, 3, 4},
       float[2] half = {0.5, 1}> {)",
                                   body, "}")));
  }

  std::string Verdict(std::string_view inputs, std::string_view body) const {
    return std::string(TryModel(*LoadGraph(inputs, body).value()).message());
  }

  // Builds the graph of a request whose open lengths are all `length`.
  static absl::Status BuildFor(const Model& model, int64_t length) {
    GraphBuilder builder({});
    std::vector<std::optional<Value>> inputs;
    for (const Port& port : model.signature().inputs) {
      TensorType type = {port.dtype, port.shape.value()};
      std::ranges::replace(type.shape, Port::kAnyLength, length);
      ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), builder.AddInput(type));
    }
    return model.Build(inputs, builder).status();
  }
};

TEST_F(OnnxTrial, FindsWhatHoldsForEveryRequest) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"y = Mul (x, one)", "node 0 (Mul): inputs: Mul takes operands of one"},
      {"y = Cast <to = 7> (x)", "declares FLOAT32 but computes INT64"},
      {"s = Shape (x)  r = Reshape (x, s)  y = Add (r, s)", "node 2 (Add)"},
      {"y = Add (x, four)", "node 0 (Add)"},
      {"t = Transpose (x)  u = Transpose (t)  y = Add (u, four)", "node 2"},
      {"m = ReduceMean (x, zero)  y = Sub (m, four)", "node 1 (Sub)"},
      {"y = Transpose <perm = [0, 2, 1]> (x)", "perm"},
      {"r = Relu (x)  y = ReduceSum (r, nine)", "9 is out of range for rank 2"},
      {"y = Pad (x, rows)", "pads: has 2 entries but needs 4"},
      {"u = Unsqueeze (x, one)  y = MaxPool <kernel_shape = [1, 1]> (u)",
       "(MaxPool)"},
      {"y = Concat <axis = 0> (x, three)", "(Concat)"},
      {"y = Gather (x, three)", "INT32 or INT64"},
      {"c = Add (three, four)  y = Mul (x, c)", "node 0 (Add)"},
      {"c = Gather (three, nine)  y = Mul (x, c)", "9 is out of range"},
      {"r = Reshape (x, rows)  y = Mul (x, one)", "node 1 (Mul)"},
  };
  for (const auto& [body, error] : cases) {
    EXPECT_THAT(Verdict("float[n, 3] x", body), HasSubstr(error)) << body;
  }
  EXPECT_THAT(Verdict("float[] x", "y = Mul (x, one)"), HasSubstr("(Mul)"));
}

TEST_F(OnnxTrial, TakesAnyErrorOfFixedShapesAsFinal) {
  EXPECT_THAT(Verdict("float[2, 3] x", "y = Reshape (x, rows)"),
              HasSubstr("(Reshape)"));
  EXPECT_THAT(Verdict("float[2, 3] x, float[n] z",
                      "r = Reshape (x, rows)  y = Add (r, z)"),
              HasSubstr("(Reshape)"));
  const std::string by_elements = R"(
      m = ReduceMax <keepdims = 0> (x)  s = Cast <to = 7> (m)
      y = ReduceSum (x, s))";
  EXPECT_EQ(Verdict("float[10] x", by_elements), "");
  EXPECT_EQ(Verdict("float[1000] x", by_elements), "");  // It is cut.
  EXPECT_THAT(Verdict("float[2] x, int64[200] s", "y = Reshape (x, s)"),
              HasSubstr("decides a shape"));
  const ModelOr large = LoadGraph("float[1000] x", "y = Neg (x)");
  EXPECT_EQ(TryModel(*large.value()), absl::OkStatus());
  EXPECT_TRUE(absl::IsResourceExhausted(TryModel(**large, {.max_work = 999})));
}

TEST_F(OnnxTrial, PassesModelsThatOnlyTheGuessesFail) {
  const std::pair<std::string_view, int64_t> cases[] = {
      {"y = Reshape (x, rows)", 7},
      {"t = Transpose (x)  y = Add (t, four)", 4},
      {"t = Transpose (x)  y = Concat <axis = 0> (t, x)", 3},
      {R"(y = Pad <mode = "wrap"> (x, crop))", 301},
      {"k = Constant <value_ints = [300]> ()  y, i = TopK <axis = 0> (x, k)",
       300},
      {"y, b = Split (x, rows)", 10},
      {"s = Slice (x, zero, nine)  t = Transpose (s)  y = Add (t, four)", 4},
      {"s = Squeeze (x)  y = Concat <axis = 0> (s, four)", 1},
      {"s = Shape <end = 1> (x)  d = Sub (s, nine)  y = ReduceSum (x, d)", 9},
      {"t = Transpose (x)  u = Unsqueeze (t, zero)"
       "  y = MaxPool <kernel_shape = [500]> (u)",
       500},
      {R"(s = Shape <end = 1> (x)  c = Equal (s, nine)
          y = If (c) <then_branch = t () => (float[] a) { a = Neg (x) },
                      else_branch = e () => (float[] b) { b = Mul (x, one) }>)",
       9},
      {R"(s = Shape <end = 1> (x)  c = Constant <value = bool {1}> ()
          y = If (c) <else_branch = e () => (float[] x) {},
                      then_branch = t () => (float[] a) { a = Reshape (x, rows) }>)",
       7},
  };
  for (const auto& [body, length] : cases) {
    const ModelOr model = LoadGraph("float[n, 3] x", body);
    EXPECT_EQ(BuildFor(*model.value(), length), absl::OkStatus()) << body;
    EXPECT_EQ(TryModel(**model), absl::OkStatus()) << body;
  }
}

TEST_F(OnnxTrial, PassesWhatARequestCanPutRight) {
  EXPECT_EQ(Verdict("float[] x", "y = Transpose <perm = [0, 2, 1]> (x)"), "");
  EXPECT_EQ(Verdict("float[2, 3] x, int64[2] s", "y = Reshape (x, s)"), "");
  EXPECT_EQ(Verdict("float[2, 3] x, int64[2] rows", "y = Reshape (x, rows)"),
            "");
  EXPECT_EQ(Verdict("float[2, 3] x, float[1] one", "y = Mul (x, one)"), "");
  const ModelOr open = LoadGraph("float[n] x", "y = Neg (x)");
  EXPECT_EQ(TryModel(*open.value(), {.max_work = 0}), absl::OkStatus());
}

TEST_F(OnnxTrial, NeverFailsARandomModelThatSomeRequestRuns) {
  // $0 is the result, and $1 and $2 are earlier tensors.
  const std::vector<std::string_view> nodes = {
      "$0 = Add ($1, $2)",
      "$0 = Add ($1, three)",
      "$0 = Mul ($1, four)",
      "$0 = Transpose ($1)",
      "$0 = Transpose <perm = [1, 0]> ($1)",
      "$0 = ReduceSum ($1, zero)",
      "$0 = ReduceMax <keepdims = 0> ($1, one)",
      "$0 = Concat <axis = 0> ($1, $2)",
      "$0 = Gather ($1, rows)",
      "$0 = Slice ($1, one, nine)",
      "$0 = Squeeze ($1)",
      "$0 = Squeeze ($1, zero)",
      "$0 = Unsqueeze ($1, one)",
      "$0 = Flatten <axis = 2> ($1)",
      "$0 = Reshape ($1, rows)",
      "$0 = Expand ($1, rows)",
      "$0 = Tile ($1, rows)",
      "$0 = Pad ($1, rows)",
      "$0 = Softmax <axis = 1> ($1)",
      R"($0 = Resize ($1, "", half))",
      "$0 = MaxPool <kernel_shape = [3], strides = [3]> ($1)",
      "$0, $0b = Split <num_outputs = 2> ($1)",
      "$0, $0i = TopK ($1, nine)",
      "$0s = Shape ($2)  $0 = Reshape ($1, $0s)"};
  std::mt19937 rng(1);
  int failed = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string body = "t0 = Identity (x)";
    const int last = 1 + round % 4;
    for (int i = 1; i <= last; ++i) {
      const std::string_view node = nodes[rng() % nodes.size()];
      body += "\n" + absl::StrReplaceAll(
                         node, {{"$0", i == last ? "y" : absl::StrCat("t", i)},
                                {"$1", absl::StrCat("t", i - 1)},
                                {"$2", absl::StrCat("t", rng() % i)}});
    }
    const ModelOr model = LoadGraph(round % 3 == 0   ? "float[n, 3] x"
                                    : round % 3 == 1 ? "float[2, 1, n] x"
                                                     : "float[n, n] x",
                                    body);
    if (TryModel(*model.value()).ok()) continue;
    ++failed;
    for (int64_t length = 0; length <= 22; ++length) {
      ASSERT_FALSE(BuildFor(**model, length).ok()) << body << "\n" << length;
    }
  }
  EXPECT_GT(failed, 100);
}

}  // namespace
}  // namespace tensord::test
