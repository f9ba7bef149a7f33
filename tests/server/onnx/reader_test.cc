// What the reader makes of files: whole, damaged, linked and odd ones.

#include "server/formats/onnx/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/formats/common/trial.h"
#include "tests/server/onnx/onnx_models.h"

namespace tensord::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Numbers = std::vector<double>;

class OnnxReader : public OnnxTest {
 protected:
  // The outputs of a model that needs no input.
  static absl::StatusOr<std::vector<Numbers>> Evaluate(const ModelOr& model) {
    ABSL_RETURN_IF_ERROR(model.status());
    GraphBuilder builder({});
    const std::vector<std::optional<Value>> none(
        (*model)->signature().inputs.size());
    ABSL_ASSIGN_OR_RETURN(const Values values, (*model)->Build(none, builder));
    std::vector<Numbers> outputs;
    for (const Value value : values) {
      ABSL_ASSIGN_OR_RETURN(const Constant constant, builder.Evaluate(value));
      Numbers& numbers = outputs.emplace_back();
      for (int64_t i = 0; i < constant.type().elements(); ++i) {
        numbers.push_back(ToDouble(constant[i]));
      }
    }
    return outputs;
  }

  // The first output, or else a failure of the test.
  static Numbers Answer(const ModelOr& model) {
    const auto outputs = Evaluate(model);
    EXPECT_EQ(outputs.status(), absl::OkStatus());
    return outputs.ok() ? outputs->front() : Numbers();
  }

  static std::string Error(const ModelOr& model) {
    return std::string(model.status().message());
  }

  static Numbers Count(int length, int first) {
    Numbers numbers(length);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
  }

  static std::string Raw(const Numbers& numbers) {
    const std::vector<float> floats(numbers.begin(), numbers.end());
    return {reinterpret_cast<const char*>(floats.data()), 4 * floats.size()};
  }

  // Tensors of `length` elements wherever a file can hold them. Output i counts
  // up from i.
  static onnx::ModelProto ModelOfTensors(int length) {
    onnx::ModelProto model = Proto(R"(
      () => (float[?] a, float[?] b, double[?] c, float[?] d, float[?] e)
      <float[0] a = {}, bool yes = {1}, float[0] b = {}, double[0] c = {}> {
        d = Constant <value = float[0] {}> ()
        e = If (yes) <then_branch = t () => (float[?] w) <float[0] w = {}> {},
                      else_branch = f () => (float[?] a) {}>
      })");
    onnx::GraphProto& graph = *model.mutable_graph();
    const auto attribute = [&](int node) {
      return graph.mutable_node(node)->mutable_attribute(0);
    };
    const std::vector<onnx::TensorProto*> tensors = {
        graph.mutable_initializer(0), graph.mutable_initializer(2),
        graph.mutable_initializer(3), attribute(0)->mutable_t(),
        attribute(1)->mutable_g()->mutable_initializer(0)};
    for (onnx::TensorProto* tensor : tensors) tensor->set_dims(0, length);
    for (const int i : {0, 3, 4})
      tensors[i]->set_raw_data(Raw(Count(length, i)));
    for (int i = 0; i < length; ++i) {
      tensors[1]->add_float_data(static_cast<float>(i + 1));
      tensors[2]->add_double_data(i + 2);
    }
    return model;
  }

  // Its output is the two floats in the file `location`.
  static std::string ModelWithDataIn(const std::string& location) {
    onnx::ModelProto model = Proto("() => (float[2] w) <float[2] w = {}> {}");
    onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    tensor.add_external_data()->set_key("location");
    tensor.mutable_external_data(0)->set_value(location);
    return model.SerializeAsString();
  }

  fs::path Link(const fs::path& name, const fs::path& target) const {
    fs::create_directories((folder_ / name).parent_path());
    fs::create_symlink(target, folder_ / name);
    return folder_ / name;
  }
};

TEST_F(OnnxReader, ReadsTensorsOfEverySizeWhereverTheyLie) {
  for (const int length : {0, 3, 511, 1020, 1024, 100'000}) {
    const auto outputs = Evaluate(Load(ModelOfTensors(length)));
    ASSERT_EQ(outputs.status(), absl::OkStatus());
    for (int i = 0; i < 5; ++i) {
      EXPECT_TRUE((*outputs)[i] == Count(length, i)) << length << ", " << i;
    }
  }
}

TEST_F(OnnxReader, KeepsNodesInOrderAroundLargeOnes) {
  onnx::ModelProto model = Proto(R"(() => (float y) <float x = {2}> {
    a = Neg (x)  b = Mul (a, x)  c = Sub (b, x)  y = Abs (c) })");
  model.mutable_graph()->mutable_node(1)->set_doc_string(
      std::string(2 << 20, '.'));
  EXPECT_THAT(Answer(Load(model)), ElementsAre(6));
}

TEST_F(OnnxReader, ChecksTheSizeOfALargeTensor) {
  onnx::ModelProto model = ModelOfTensors(2000);
  model.mutable_graph()->mutable_initializer(0)->set_dims(0, 2001);
  EXPECT_THAT(Error(Load(model)), HasSubstr("needs 8004 bytes but has 8000"));
}

TEST_F(OnnxReader, SaysThatAFileIsCutShort) {
  const std::string bytes = ModelOfTensors(1100).SerializeAsString();
  for (size_t size = 1; size < bytes.size(); size += size < 40 ? 1 : 499) {
    EXPECT_THAT(Error(ReadOnnxModel(Write("cut.onnx", bytes.substr(0, size)))),
                HasSubstr("truncated"))
        << size;
  }
}

TEST_F(OnnxReader, AcceptsOnlyDamagedFilesThatProtobufDoes) {
  const std::string whole = ModelOfTensors(1100).SerializeAsString();
  std::mt19937 rng(1);
  int refused = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::string bytes = whole;
    // The nodes, with their tags and lengths, come first.
    bytes[rng() % (trial % 2 == 0 ? 64 : bytes.size())] =
        static_cast<char>(rng());
    const ModelOr model = ReadOnnxModel(Write("damaged.onnx", bytes));
    refused += !model.ok();
    if (!model.ok()) continue;
    EXPECT_TRUE(onnx::ModelProto().ParseFromString(bytes)) << trial;
    EXPECT_EQ(TryModel(**model).ok(), Evaluate(model).ok()) << trial;
  }
  EXPECT_GT(refused, 100);
}

TEST_F(OnnxReader, FindsExternalDataInTheHubsCache) {
  Write("blobs/1f", ModelWithDataIn("model.onnx_data"));
  Write("blobs/2e", Raw({3, 4}));
  Link("snapshots/main/onnx/model.onnx_data", "../../../blobs/2e");
  EXPECT_THAT(Answer(ReadOnnxModel(
                  Link("snapshots/main/onnx/model.onnx", "../../../blobs/1f"))),
              ElementsAre(3, 4));
}

TEST_F(OnnxReader, FindsExternalDataThroughLinksWithinTheFolder) {
  Write("volume/..2026/weights/data", Raw({3, 4}));
  Link("volume/..data", "..2026");
  Link("volume/weights", "..data/weights");
  Write("volume/model.onnx", ModelWithDataIn("weights/data"));
  EXPECT_THAT(Answer(ReadOnnxModel(Link("current", "volume") / "model.onnx")),
              ElementsAre(3, 4));
}

// As /proc/PID/root is for another container, this link is one that the kernel
// can follow but whose text leads nowhere: its folder has too long a name.
TEST_F(OnnxReader, FindsExternalDataUnderALinkThatOnlyTheKernelCanFollow) {
  const std::string name(250, 'd');
  std::vector<int> folders = {open(folder_.c_str(), O_DIRECTORY)};
  for (int depth = 0; depth < 20; ++depth) {
    ASSERT_EQ(mkdirat(folders.back(), name.c_str(), 0700), 0);
    folders.push_back(openat(folders.back(), name.c_str(), O_DIRECTORY));
  }
  const fs::path root = absl::StrCat("/proc/self/fd/", folders.back());
  Write(root / "models/model.onnx", ModelWithDataIn("data"));
  Write(root / "models/data", Raw({3, 4}));
  const fs::path model = Link("mount", root / "models") / "model.onnx";
  EXPECT_THAT(Answer(ReadOnnxModel(model)), ElementsAre(3, 4));

  fs::rename(root / "models/data", root / "outside");
  fs::create_symlink("../outside", root / "models/data");
  EXPECT_THAT(Error(ReadOnnxModel(model)), HasSubstr("outside the model's"));

  fs::remove_all(root / "models");
  fs::remove(root / "outside");
  for (; !folders.empty(); folders.pop_back()) {
    unlinkat(folders.back(), name.c_str(), AT_REMOVEDIR);
    close(folders.back());
  }
}

TEST_F(OnnxReader, RefusesExternalDataElsewhere) {
  const fs::path secret = Write("secret", Raw({3, 4}));
  Write("blobs/below/secret", Raw({3, 4}));
  Write("m2/secret", Raw({3, 4}));
  Link("m/relative", "../secret");
  Link("m/absolute", secret);
  Link("m/chain", "relative");
  Link("m/up", "..");
  Link("m/sibling", "../m2/secret");
  Link("m/below", "../blobs/below/secret");
  Link("blobs/out", "../secret");
  Link("m/blob", "../blobs/out");
  Link("m/other", "../m2");
  const fs::path model = Link("m/model.onnx", "../blobs/model");
  for (const char* location :
       {secret.c_str(), "../secret", "../blobs/model", "relative", "absolute",
        "chain", "up/secret", "sibling", "below", "blob", "other/../secret"}) {
    Write("blobs/model", ModelWithDataIn(location));
    EXPECT_THAT(Error(ReadOnnxModel(model)), HasSubstr("outside the model's"))
        << location;
  }
  Link("m/loop", "loop");
  for (const char* location : {"loop", "absent", "."}) {
    Write("blobs/model", ModelWithDataIn(location));
    EXPECT_FALSE(ReadOnnxModel(model).ok()) << location;
  }
}

TEST_F(OnnxReader, BindsTheHighestOfTwoImports) {
  // Until opset 13 a softmax spans both of the last axes.
  const std::string graph = R"(() => (float[1, 2, 2] y)
    <float[1, 2, 2] x = {1, 1, 1, 1}> { y = Softmax (x) })";
  for (const auto& [first, second] : {std::pair(11, 13), {13, 11}}) {
    onnx::ModelProto model = Proto(graph, first);
    model.add_opset_import()->set_domain("ai.onnx");
    model.mutable_opset_import(1)->set_version(second);
    EXPECT_EQ(Answer(Load(model)), Numbers(4, 0.5));
  }
  EXPECT_EQ(Answer(Load(Proto(graph, 11))), Numbers(4, 0.25));
}

TEST_F(OnnxReader, TakesWhatOpsets28And29Added) {
  const std::string blocks = R"(() => (float[?] y)
    <float[1, 2, 2, 2] x = {0, 1, 2, 3, 4, 5, 6, 7}> {
      y = SpaceToDepth <blocksize = 2, mode = )";
  EXPECT_EQ(Answer(Load(Proto(blocks + R"("CRD"> (x) })", 28))), Count(8, 0));
  EXPECT_THAT(Answer(Load(Proto(blocks + R"("DCR"> (x) })", 28))),
              ElementsAre(0, 4, 1, 5, 2, 6, 3, 7));
  EXPECT_THAT(Answer(Load(Proto(R"(() => (float[?] y)
    <float[2] a = {-7, 7}, float[2] b = {3, -3}> { y = Mod (a, b) })",
                                28))),
              ElementsAre(2, -2));
  const std::string gather = R"(() => (float[?] y)
    <float[3] x = {5, 6, 7}, int32[2, 1] i = {-1, 0}> { y = GatherND (x, i) })";
  EXPECT_THAT(Answer(Load(Proto(gather, 29))), ElementsAre(7, 5));
  EXPECT_EQ(Error(Load(Proto(gather, 30))),
            "not supported: opset 30 (the newest is 29)");
}

TEST_F(OnnxReader, MakesOnePortOfAnOutputListedTwice) {
  const ModelOr model = Load(Proto(R"(() => (float a, float a, float b, float a)
    <float x = {2}> { a = Neg (x)  b = Mul (x, x) })"));
  ASSERT_EQ(model.status(), absl::OkStatus());
  ASSERT_EQ((*model)->signature().outputs.size(), 2);
  EXPECT_EQ((*model)->signature().outputs[1].name, "b");
  EXPECT_THAT(Evaluate(model).value(), ElementsAre(Numbers{-2}, Numbers{4}));
}

TEST_F(OnnxReader, PassesOverOnlyTheAttributesOfTools) {
  const std::string graph = R"(() => (float y) {
    x = Constant <__origin = "here", value_float = 2.0> ()  y = Neg <)";
  EXPECT_THAT(Answer(Load(Proto(graph + "__cost = 1> (x) }"))),
              ElementsAre(-2));
  EXPECT_EQ(Error(Load(Proto(graph + "_cost = 1> (x) }"))),
            "not supported: Neg with _cost");
}

TEST_F(OnnxReader, TakesAnInitializerAsAnInputsDefault) {
  const ModelOr model =
      Load(Proto("(float w) => (float y) <float w = {2}> { y = Neg (w) }"));
  EXPECT_THAT(Answer(model), ElementsAre(-2));
  EXPECT_TRUE(model.value()->signature().inputs.at(0).optional);
}

}  // namespace
}  // namespace tensord::test
