// Tensors and steps to and from text.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/elements.h"
#include "client/cli/json.h"
#include "client/cli/print.h"
#include "client/cli/step_syntax.h"
#include "client/cpp/steps.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace tensord::client {
namespace {

using test::IsOk;
using ::testing::HasSubstr;

// The type and elements that `text` is read as, or the error.
std::string Read(const std::string& text, std::optional<DType> dtype = {}) {
  const absl::StatusOr<Tensor> tensor = ParseJsonTensor(text, dtype);
  if (!tensor.ok()) return std::string(tensor.status().message());
  return ToString(tensor->type()) + " " + *FormatJson(*tensor);
}

TEST(Json, ReadsScalarsListsAndPythonsWords) {
  EXPECT_EQ(Read("2.5"), "float32[] 2.5\n");
  EXPECT_EQ(Read("[[], []]"), "float32[2, 0] [[], []]\n");
  EXPECT_EQ(Read("[True, false]"), "bool[2] [true, false]\n");
  EXPECT_EQ(Read(R"([nan, -inf, "Infinity", -0.0])"),
            "float32[4] [NaN, -Infinity, Infinity, -0.0]\n");
  EXPECT_EQ(Read("\xEF\xBB\xBF[1,\r\n 2]\r\n"), "float32[2] [1, 2]\n");
}

TEST(Json, KeepsEveryDigitOf64BitIntegers) {
  EXPECT_EQ(Read("[18446744073709551615]", DType::kUint64),
            "uint64[1] [18446744073709551615]\n");
  EXPECT_EQ(Read(R"(["-9007199254740993"])", DType::kInt64),
            "int64[1] [-9007199254740993]\n");
}

TEST(Json, NamesTheItemAtFault) {
  EXPECT_EQ(Read("[[1, 2], [3]]"),
            "item [1] is a list of 1, but the first at that depth is a list "
            "of 2");
  EXPECT_EQ(Read("[1, null]"), "item [1] is null, not a number");
  EXPECT_EQ(Read("[[256]]", DType::kUint8),
            "item [0, 0] is 256, which does not fit uint8");
  EXPECT_THAT(Read("[1.5]", DType::kInt32), HasSubstr("does not fit int32"));
  EXPECT_THAT(Read("[65520]", DType::kFloat16), HasSubstr("does not fit"));
  EXPECT_THAT(Read("[16777217]"), HasSubstr("give a --dtype"));
  EXPECT_THAT(Read("[1,\n2,,]"), HasSubstr("line 2"));
  EXPECT_THAT(Read(std::string(9999, '[') + std::string(9999, ']')),
              HasSubstr("deeper than the limit"));
}

TEST(Elements, EverySixteenBitFloatReadsBackFromItsText) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    const uint16_t infinity = dtype == DType::kFloat16 ? 0x7C00 : 0x7F80;
    std::string bytes;
    for (uint16_t bits = 0; bits <= infinity; ++bits) {
      bytes.append(reinterpret_cast<const char*>(&bits), sizeof(bits));
    }
    const Tensor all = *Tensor::FromBytes({dtype, {infinity + 1}}, bytes);
    const auto read = ParseJsonTensor(*FormatJson(all), dtype);
    ASSERT_THAT(read.status(), IsOk());
    EXPECT_TRUE(read->bytes() == bytes) << Info(dtype).name;
  }
}

TEST(Print, AlignsColumnsAndShortensLargeArrays) {
  EXPECT_EQ(FormatArray(*ParseJsonTensor("[[1, -20], [300, 4]]", {})),
            "[[  1, -20],\n [300,   4]]\n");
  EXPECT_EQ(FormatArray(*Tensor::FromVector({1001}, std::vector<int>(1001))),
            "[0, 0, 0, ..., 0, 0, 0]\n");
  EXPECT_LT(FormatArray(*RandomTensor({DType::kInt8, Shape(7, 6)})).size(),
            20000);
}

TEST(Print, KeepsControlCharactersOutOfTables) {
  EXPECT_EQ(FormatTable({{"a\x1b[2J", "b"}, {"c", "d\n"}}),
            "a [2J  b\nc      d\n");
}

// The steps in Protobuf's text format, or the error.
std::string Parse(const std::vector<std::string>& arguments) {
  const auto steps = ParseSteps(arguments);
  if (!steps.ok()) return std::string(steps.status().message());
  std::string text;
  for (const v1::Step& step : *steps) text += step.DebugString();
  return text;
}

TEST(StepSyntax, WordsJsonAndTheLibraryAgree) {
  const std::string want =
      Pad({.begin = {1, -2}, .value = int64_t{5}}).DebugString() +
      Reduce({.kind = v1::Reduce::LOG_SUM, .keep_dims = true}).DebugString() +
      Pool({.kind = v1::Pool::LP, .window = {2}, .p = 3}).DebugString();
  EXPECT_EQ(Parse({"pad", "begin=1,-2", "value=5", "reduce", "kind=log-sum",
                   "keep-dims", "pool", "kind=LP", "window=2", "p=3"}),
            want);
  EXPECT_EQ(Parse({"pad begin=[1, -2] value=5",
                   R"([{"reduce": {"kind": "LOG_SUM", "keepDims": true}}])",
                   R"({"pool": {"kind": "lp", "window": [2], "p": 3}})"}),
            want);
}

TEST(StepSyntax, JsonTakesNumbersThatAreNotFinite) {
  for (const std::string number : {"NaN", "Infinity", "-Infinity", "-inf"}) {
    const std::string want = Parse({"pad", "value=" + number});
    EXPECT_THAT(want, HasSubstr("real: "));
    EXPECT_EQ(Parse({R"({"pad": {"value": {"real": )" + number + "}}}"}), want);
  }
  EXPECT_THAT(Parse({R"({"pad": {"value": {"real": null}}})"}),
              HasSubstr("null is not a number"));
}

TEST(Json, RewritesWordsAndCommentsButNotStrings) {
  EXPECT_EQ(ToStandardJson(R"([inf, "inf \" // NaN", 1e-5, info])"),
            R"(["Infinity", "inf \" // NaN", 1e-5, info])");
  EXPECT_EQ(ToStandardJson("/*\"\n*/1// it's"), "   \n  1       ");
  for (const char* unfinished : {"1 /* 2", "\"a\\", "-"}) {
    EXPECT_EQ(ToStandardJson(unfinished), unfinished);
  }
}

TEST(StepSyntax, ListsTheChoicesAfterAMistake) {
  EXPECT_THAT(Parse({"flip"}), HasSubstr("pad, reduce, transpose, pool"));
  EXPECT_THAT(Parse({"transpose", "axes=1"}), HasSubstr("options: perm"));
  EXPECT_THAT(Parse({"pad", "mode=mirror"}), HasSubstr("edge, reflect"));
  EXPECT_THAT(Parse({"pad", "begin=1.5"}), HasSubstr("list of integers"));
  EXPECT_THAT(Parse({"pad", "begin"}), HasSubstr("needs a value"));
}

}  // namespace
}  // namespace tensord::client
