// The TFLite reader on extreme values and damaged files. Its answers for
// ordinary ones are compared with LiteRT's in tests/e2e/models.

#include "server/formats/tflite/reader.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flatbuffers/idl.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/graph/ir/builder.h"
#include "tests/support/status_matchers.h"

namespace tensord {
namespace {

using enum absl::StatusCode;
using test::IsOk;
using test::IsOkAndHolds;
using test::StatusIs;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

std::string Contents(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

absl::StatusOr<std::unique_ptr<const Model>> Read(std::string_view bytes) {
  const std::string file =
      absl::StrCat(testing::TempDir(), getpid(), ".tflite");
  std::ofstream(file, std::ios::binary) << bytes;
  auto model = ReadTfliteModel(file);
  std::filesystem::remove(file);
  return model;
}

// A constant: the fields of its tensor, in flatc's JSON, and its elements.
struct Operand {
  std::string fields;
  std::vector<uint8_t> bytes;
};

template <typename T>
Operand Vector(std::string_view fields, const std::vector<T>& elements) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(elements.data());
  return {absl::StrCat("shape: [", elements.size(), "], type: ", fields),
          {bytes, bytes + elements.size() * sizeof(T)}};
}

Operand Int64s(const std::vector<int64_t>& elements) {
  return Vector("INT64", elements);
}
Operand Floats(const std::vector<float>& elements) {
  return Vector("FLOAT32", elements);
}

// A model of one operator on constants.
struct OneOperator {
  std::string code;
  std::vector<Operand> inputs;
  std::string output_type = "FLOAT32";  // And any further fields.
  std::string options_table = "NONE";
  std::string options;

  std::string Serialize() const {
    std::string tensors, buffers, indices;
    for (size_t i = 0; i < inputs.size(); ++i) {
      absl::StrAppend(&tensors, "{buffer: ", i + 1, ", ", inputs[i].fields,
                      "},");
      absl::StrAppend(&buffers, "{data: [", absl::StrJoin(inputs[i].bytes, ","),
                      "]},");
      absl::StrAppend(&indices, i, ",");
    }
    const std::string outputs = absl::StrCat("outputs: [", inputs.size(), "]");
    const std::string node = absl::StrCat(
        "inputs: [", indices, "], ", outputs, ", options_type: ", options_table,
        options.empty() ? "" : absl::StrCat(", options: {", options, "}"));
    const std::string json = absl::StrCat(
        "{version: 3, operator_codes: [{code: ", code, "}], buffers: [{},",
        buffers, "], subgraphs: [{tensors: [", tensors, "{type: ", output_type,
        "}], ", outputs, ", operators: [{", node, "}]}]}");
    flatbuffers::Parser parser;
    CHECK(parser.Parse(Contents(TFLITE_SCHEMA).c_str()) &&
          parser.ParseJson(json.c_str()))
        << parser.error_;
    return {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()),
            parser.builder_.GetSize()};
  }
};

absl::StatusOr<std::vector<double>> Evaluate(const OneOperator& source) {
  ABSL_ASSIGN_OR_RETURN(const auto model, Read(source.Serialize()));
  GraphBuilder builder{Limits()};
  ABSL_ASSIGN_OR_RETURN(const Values outputs, model->Build({}, builder));
  ABSL_ASSIGN_OR_RETURN(const Constant result, builder.Evaluate(outputs[0]));
  std::vector<double> elements(result.type().elements());
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = ToDouble(result[i]);
  return elements;
}

// Reads a file, and builds its graph for inputs full of zeros.
absl::Status Build(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const auto model, Read(bytes));
  GraphBuilder builder{Limits()};
  std::vector<std::optional<Value>> inputs;
  for (const Port& port : model->signature().inputs) {
    TensorType type = {port.dtype, port.shape.value_or(Dims()),
                       port.quantization};
    std::ranges::replace(type.shape, Port::kAnyLength, 8);
    const auto zeros = [type](std::byte* out) {
      std::fill_n(out, type.bytes(), std::byte{0});
      return absl::OkStatus();
    };
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(), builder.AddInput(type, zeros));
  }
  return model->Build(inputs, builder).status();
}

OneOperator SliceOfSix(int64_t begin, int64_t end, int64_t stride,
                       const std::string& options) {
  return {"STRIDED_SLICE",
          {Floats({0, 1, 2, 3, 4, 5}), Int64s({begin}), Int64s({end}),
           Int64s({stride})},
          "FLOAT32",
          "StridedSlice",
          options};
}

absl::StatusOr<std::vector<double>> Offset(int64_t begin, int64_t end,
                                           int64_t stride) {
  return Evaluate(SliceOfSix(begin, end, stride, "offset: true"));
}

absl::StatusOr<std::vector<double>> Range(float start, float limit,
                                          float delta) {
  return Evaluate(
      {"RANGE", {Floats({start}), Floats({limit}), Floats({delta})}});
}

TEST(TfliteReader, AnOffsetCountsFromTheResolvedBegin) {
  EXPECT_THAT(Offset(-2, 2, 1), IsOkAndHolds(ElementsAre(4, 5)));
  EXPECT_THAT(Offset(2, -3, -1), IsOkAndHolds(ElementsAre(2, 1, 0)));
  EXPECT_THAT(Offset(1, 6, 2), IsOkAndHolds(ElementsAre(1, 3, 5)));
  EXPECT_THAT(Offset(3, -1, 1), IsOkAndHolds(IsEmpty()));
  EXPECT_THAT(Offset(4, 3, 1),
              StatusIs(kInvalidArgument,
                       "node 0 (STRIDED_SLICE): end: an offset of 3 from 4 "
                       "leaves axis 0, of length 6"));
}

TEST(TfliteReader, OffsetsDoNotOverflow) {
  EXPECT_THAT(Offset(kLeast, kMost, kMost), IsOkAndHolds(ElementsAre(0)));
  EXPECT_THAT(Offset(kMost, kLeast, kLeast), IsOkAndHolds(ElementsAre(5)));
  EXPECT_THAT(Offset(kMost, kMost, 1), StatusIs(kInvalidArgument));
  EXPECT_THAT(Offset(kLeast, kLeast, -1), StatusIs(kInvalidArgument));
  EXPECT_THAT(Offset(0, 1, 0), StatusIs(kInvalidArgument));
}

TEST(TfliteReader, AFloatRangeOfAnyLengthIsCountedInFloat32) {
  EXPECT_THAT(Range(0, 0.1F, 0.01F), IsOkAndHolds(SizeIs(10)));
  const auto longer = Range(0, 50, 0.01F);
  ASSERT_THAT(longer, IsOkAndHolds(SizeIs(5000)));
  EXPECT_FLOAT_EQ(longer->back(), 49.99F);
  EXPECT_THAT(Range(1, 0, 1), IsOkAndHolds(IsEmpty()));
  EXPECT_THAT(Range(0, 1, 0), StatusIs(kInvalidArgument, HasSubstr("delta")));
  EXPECT_THAT(Range(0, 1e30F, 1), StatusIs(kResourceExhausted));
}

TEST(TfliteReader, OnlyQuantizingHeedsTheScaleOfAnInt32) {
  const std::string halves =
      "INT32, quantization: {scale: [0.5], zero_point: [1]}";
  const Operand x = Vector<int32_t>(halves, {(1 << 28) + 2, -3});
  EXPECT_THAT(
      Evaluate({"QUANTIZE", {x}, "INT32, quantization: {scale: [0.25]}"}),
      IsOkAndHolds(ElementsAre((1 << 29) + 2, -8)));
  EXPECT_THAT(Evaluate({"QUANTIZE", {x}, "INT8, quantization: {scale: [1]}"}),
              IsOkAndHolds(ElementsAre(127, -2)));
  EXPECT_THAT(Evaluate({"DEQUANTIZE", {x}}),
              IsOkAndHolds(ElementsAre(1 << 27, -2)));
  EXPECT_THAT(Evaluate({"NEG", {x}, halves}),
              IsOkAndHolds(ElementsAre(-(1 << 28) - 2, 3)));
}

TEST(TfliteReader, RefusesQuantizationThatItCannotApply) {
  const auto dequantize = [](const Operand& x) {
    return Evaluate({"DEQUANTIZE", {x}});
  };
  EXPECT_THAT(dequantize(Vector<int32_t>("INT32, quantization: {scale: [1, 2]}",
                                         {1, 2})),
              StatusIs(kUnimplemented, HasSubstr("per channel")));
  EXPECT_THAT(
      dequantize(Vector<int8_t>("INT8, quantization: {details_type: 2}", {1})),
      StatusIs(kUnimplemented, HasSubstr("blockwise")));
  EXPECT_THAT(
      dequantize(Vector<int32_t>("INT32, quantization: {scale: [inf]}", {1})),
      StatusIs(kInvalidArgument, HasSubstr("scale: inf")));

  const auto bytes = [](std::string_view record) {
    return Vector<int8_t>(absl::StrCat("INT8, quantization: ", record), {3, 5});
  };
  const Operand channels = bytes("{scale: [1, 2], zero_point: [1, -1]}");
  EXPECT_THAT(dequantize(channels), IsOkAndHolds(ElementsAre(2, 12)));
  EXPECT_THAT(Evaluate({"NEG", {channels}}),
              StatusIs(kUnimplemented, HasSubstr("per channel")));
  for (const auto& [record, cause] : {
           std::pair("{scale: [1, 2, 3]}", "each of 3 scales"),
           {"{scale: [1, 2], axis: 1}", "quantized_dimension: 1"},
           {"{scale: [1, nan]}", "scale: nan"},
           {"{scale: [1, 2], zero_point: [0, 128]}", "128 does not fit INT8"},
           {"{scale: [1, 2], zero_point: [0, 0, 0]}", "3 entries for 2"},
       }) {
    EXPECT_THAT(dequantize(bytes(record)),
                StatusIs(kInvalidArgument, HasSubstr(cause)));
  }
}

TEST(TfliteReader, RefusesOptionsThatItCannotApply) {
  const Operand x = Floats({1, 2});
  Operand pads = Int64s({1, 1});
  pads.fields = "shape: [1, 2], type: INT64";
  const struct {
    OneOperator model;
    std::string cause;
  } cases[] = {
      {{"ADD", {x, x}, "FLOAT32", "Add", "fused: SIGN_BIT"},
       "activation: SIGN_BIT"},
      {{"MAX_POOL_2D", {x}, "FLOAT32", "Pool", "padding: 2"}, "padding: 2"},
      {{"MIRROR_PAD", {x, pads}, "FLOAT32", "MirrorPad", "mode: 2"}, "mode: 2"},
      {{"PACK", {x}, "FLOAT32", "Pack", "count: 2"}, "values_count: 2"},
      {{"SPLIT", {Int64s({0}), x}, "FLOAT32", "Split", "count: 2"},
       "num_splits: 2"},
      {{"SHAPE", {x}, "INT32", "Shape", "output_type: INT64"},
       "declares INT32 but computes INT64"},
  };
  for (const auto& [model, cause] : cases) {
    EXPECT_THAT(Evaluate(model), StatusIs(kInvalidArgument, HasSubstr(cause)))
        << cause;
  }
}

TEST(TfliteReader, NamesAnOperatorThatItLacks) {
  EXPECT_THAT(
      Evaluate({"206"}),
      StatusIs(kUnimplemented, "not supported: operator STABLEHLO_COMPOSITE"));
  EXPECT_THAT(Evaluate({"999"}),
              StatusIs(kUnimplemented, HasSubstr("newer than STABLEHLO_CASE")));
}

TEST(TfliteReader, BuildsEveryExportedModel) {
  int count = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(EXPORTED_MODELS)) {
    if (entry.path().extension() != ".tflite") continue;
    EXPECT_THAT(Build(Contents(entry.path())), IsOk()) << entry.path();
    ++count;
  }
  EXPECT_GE(count, 20);
}

TEST(TfliteReader, DamageToAnyByteGivesAModelOrOneLineOfError) {
  const std::string files[] = {
      SliceOfSix(-2, 2, 1, "offset: true").Serialize(),
      Contents(EXPORTED_MODELS "/tfl_int8_pad_pool_mean/1/model.tflite")};
  for (const std::string& file : files) {
    ASSERT_THAT(Build(file), IsOk());
    size_t refused = 0;
    for (size_t i = 0; i < file.size(); ++i) {
      for (const int bits : {0x01, 0xFF}) {
        std::string damaged = file;
        damaged[i] = static_cast<char>(damaged[i] ^ bits);
        const absl::Status status = Build(damaged);
        EXPECT_THAT(status.message(), Not(HasSubstr("\n"))) << "byte " << i;
        refused += !status.ok();
      }
    }
    EXPECT_GT(refused, file.size() / 2);
    EXPECT_THAT(Build(file.substr(0, file.size() / 2)),
                StatusIs(kInvalidArgument, HasSubstr("truncated")));
  }
}

}  // namespace
}  // namespace tensord
