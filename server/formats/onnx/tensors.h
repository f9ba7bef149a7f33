// Reads ONNX's element types and constant tensors.

#ifndef TENSORD_SERVER_FORMATS_ONNX_TENSORS_H_
#define TENSORD_SERVER_FORMATS_ONNX_TENSORS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/model_memory.h"
#include "onnx/onnx_pb.h"
#include "server/formats/common/file.h"
#include "server/formats/onnx/split_parser.h"
#include "server/graph/ir/constant.h"

namespace tensord::formats::onnx_format {

// Nothing for a TensorProto::DataType that tensord lacks.
std::optional<DType> ToDType(int64_t code);

// Allocates nothing for a tensor until its data is known to be there.
class TensorProtoReader {
 public:
  // External data counts against kMaxExternalBytes, and in `account` unless
  // that is null. The arguments must outlive the reader.
  TensorProtoReader(const InputFile& model, const SkippedFields& skipped,
                    MemoryAccount* account)
      : model_(model), skipped_(skipped), account_(account) {}

  // Counts the graph's external initializers at once, so that a model which is
  // too large is refused unread, and with its whole size.
  absl::Status Expect(const onnx::GraphProto& graph);

  // Reading a message again, as for each call of a function, takes no memory.
  absl::StatusOr<Constant> Read(const onnx::TensorProto& tensor);

 private:
  absl::StatusOr<Constant> ReadAnew(const onnx::TensorProto& tensor);
  std::optional<FileRange> FindSkipped(const onnx::TensorProto& tensor,
                                       DType dtype) const;
  absl::StatusOr<Constant> ReadExternal(const onnx::TensorProto& tensor,
                                        const TensorType& type);
  absl::Status CountUpTo(int64_t bytes);

  const InputFile& model_;
  const SkippedFields& skipped_;
  absl::flat_hash_map<const onnx::TensorProto*, Constant> read_;
  MemoryAccount* account_;
  int64_t external_bytes_ = 0;  // Read so far.
  int64_t counted_bytes_ = 0;

  // The last file of external data, which most tensors share.
  std::string location_;
  std::optional<InputFile> external_;
};

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_TENSORS_H_
