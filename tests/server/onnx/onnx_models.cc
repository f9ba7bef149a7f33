#include "tests/server/onnx/onnx_models.h"

#include <unistd.h>

#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "server/formats/onnx/parse.h"
#include "server/formats/onnx/reader.h"

namespace tensord::test {

OnnxTest::OnnxTest()
    : folder_(absl::StrCat(::testing::TempDir(), "onnx-test-", getpid())) {
  std::filesystem::create_directories(folder_);
}

OnnxTest::~OnnxTest() { std::filesystem::remove_all(folder_); }

onnx::ModelProto OnnxTest::Proto(std::string_view graph, int opset) {
  onnx::ModelProto model;
  const std::string text = absl::StrCat(
      R"(<ir_version: 9, opset_import: ["": )", opset, "]> g ", graph);
  EXPECT_EQ(formats::onnx_format::ParseText(text, model), absl::OkStatus());
  return model;
}

std::filesystem::path OnnxTest::Write(const std::filesystem::path& name,
                                      std::string_view bytes) const {
  std::filesystem::path file = folder_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

OnnxTest::ModelOr OnnxTest::Load(const onnx::ModelProto& model) const {
  return ReadOnnxModel(Write("model.onnx", model.SerializeAsString()));
}

}  // namespace tensord::test
