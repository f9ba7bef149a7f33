// Reads ONNX's element types and constant tensors.

#ifndef TENSORD_SERVER_FORMATS_ONNX_TENSORS_H_
#define TENSORD_SERVER_FORMATS_ONNX_TENSORS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "server/graph/ir/constant.h"

namespace tensord::formats::onnx_format {

// Nothing for a TensorProto::DataType that tensord lacks.
std::optional<DType> ToDType(int64_t code);

// Allocates nothing for a tensor until its data is known to be there.
class TensorReader {
 public:
  // External data must lie within `folder`. It counts against kMaxModelBytes,
  // as do the `file_bytes` of the model itself.
  TensorReader(std::filesystem::path folder, int64_t file_bytes)
      : folder_(std::move(folder)), bytes_(file_bytes) {}

  absl::StatusOr<Constant> Read(const onnx::TensorProto& tensor);

 private:
  absl::StatusOr<Constant> ReadExternal(const onnx::TensorProto& tensor,
                                        const TensorType& type);

  std::filesystem::path folder_;
  int64_t bytes_;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_TENSORS_H_
