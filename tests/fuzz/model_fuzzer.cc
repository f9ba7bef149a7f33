// Reads a model file and, if it loads, plans it and runs it on small inputs.

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/formats/onnx/reader.h"
#include "server/formats/tflite/reader.h"
#include "server/graph/ir/builder.h"
#include "server/graph/plan/plan.h"
#include "server/graph/plan/planner.h"
#include "server/graph/plan/weight_store.h"

namespace tensord {
namespace {

constexpr Limits kLimits = {.max_tensor_bytes = 1 << 20, .max_work = 1 << 22};

// Of exactly the size asked for, so that the sanitizer sees any overrun.
class Buffers {
 public:
  std::byte* Add(int64_t bytes) {
    std::byte* data =
        all_.emplace_back(new (kAlignment) std::byte[bytes]).get();
    std::fill_n(data, bytes, std::byte{0});
    return data;
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Delete {
    void operator()(std::byte* data) const {
      operator delete[](data, kAlignment);
    }
  };
  std::vector<std::unique_ptr<std::byte[], Delete>> all_;
};

absl::StatusOr<std::unique_ptr<const Model>> Read(std::string_view bytes) {
  // ONNX's text syntax starts with its header.
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() /
      absl::StrCat("fuzz-", getpid(), bytes.starts_with('<') ? ".onnxtxt" : "");
  std::ofstream(file, std::ios::binary) << bytes;
#ifdef FUZZ_TFLITE
  auto model = ReadTfliteModel(file);
#else
  auto model = ReadOnnxModel(file);
#endif
  std::filesystem::remove(file);
  return model;
}

// `length` stands for every length that the model leaves open.
absl::Status Run(const Model& model, int64_t length) {
  GraphBuilder builder(kLimits);
  std::vector<std::optional<Value>> values;
  for (const Port& port : model.signature().inputs) {
    TensorType type = {port.dtype, port.shape.value_or(Dims{2, length}),
                       port.quantization};
    std::ranges::replace(type.shape, Port::kAnyLength, length);
    const auto zeros = [type](std::byte* out) {
      std::fill_n(out, type.bytes(), std::byte{0});
      return absl::OkStatus();
    };
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), builder.AddInput(type, zeros));
  }
  ABSL_ASSIGN_OR_RETURN(Values results, model.Build(values, builder));
  WeightStore weights;
  ABSL_ASSIGN_OR_RETURN(const Plan plan,
                        MakePlan(std::move(builder).Finish(std::move(results)),
                                 {.weights = &weights}));

  Buffers buffers;
  std::vector<const std::byte*> inputs;
  std::vector<std::byte*> outputs;
  for (const TensorType& type : plan.inputs()) {
    inputs.push_back(buffers.Add(type.bytes()));
  }
  for (const TensorType& type : plan.outputs()) {
    outputs.push_back(buffers.Add(type.bytes()));
  }
  return plan.Run(
      {inputs, outputs, buffers.Add(plan.workspace_bytes()), SerialPool()});
}

}  // namespace
}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto model = tensord::Read({reinterpret_cast<const char*>(data), size});
  if (!model.ok()) return 0;
  for (const int64_t length : {0, 1, 8}) {
    tensord::Run(**model, length).IgnoreError();
  }
  return 0;
}
