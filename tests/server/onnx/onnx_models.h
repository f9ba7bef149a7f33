// Writes ONNX files for the tests, and reads them back.

#ifndef TENSORD_TESTS_SERVER_ONNX_ONNX_MODELS_H_
#define TENSORD_TESTS_SERVER_ONNX_ONNX_MODELS_H_

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "onnx/onnx_pb.h"
#include "server/formats/common/model.h"

namespace tensord::test {

// Gives each test a folder of its own.
class OnnxTest : public ::testing::Test {
 protected:
  using ModelOr = absl::StatusOr<std::unique_ptr<const Model>>;

  OnnxTest();
  ~OnnxTest() override;

  // `graph` is in ONNX's text syntax.
  static onnx::ModelProto Proto(std::string_view graph, int opset = 18);

  // Returns the file's path. `name` may have folders in it.
  std::filesystem::path Write(const std::filesystem::path& name,
                              std::string_view bytes) const;

  ModelOr Load(const onnx::ModelProto& model) const;

  std::filesystem::path folder_;
};

}  // namespace tensord::test

#endif  // TENSORD_TESTS_SERVER_ONNX_ONNX_MODELS_H_
