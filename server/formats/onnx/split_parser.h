// Parses a binary ONNX file but for the elements of its large tensors, so that
// those can be read straight into their final place.
//
// Protobuf parses a concatenation of fields as it would merge them one by one.
// So this walks down the few fields that lead to a tensor, and leaves the runs
// of other fields between them to Protobuf.

#ifndef TENSORD_SERVER_FORMATS_ONNX_SPLIT_PARSER_H_
#define TENSORD_SERVER_FORMATS_ONNX_SPLIT_PARSER_H_

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "server/formats/common/file.h"

namespace tensord::formats::onnx_format {

// Two bytes of a file can become a message of a hundred times that, so memory
// has a limit of its own. What stays in the file does not count.
inline constexpr int64_t kMaxParsedBytes = 128 << 20;

struct FileRange {
  int64_t offset;
  int64_t size;

  int64_t end() const { return offset + size; }
};

// The fields that were left in the file, by tensor and field number. They are
// raw_data, float_data and double_data, whose bytes are the elements
// themselves.
using SkippedFields =
    absl::flat_hash_map<std::pair<const onnx::TensorProto*, int>, FileRange>;

// `model` must live on an arena. DATA_LOSS, with no message worth showing, if
// the file is malformed; `model` then holds what came before the fault.
absl::StatusOr<SkippedFields> ParseWithoutElements(const InputFile& file,
                                                   onnx::ModelProto& model);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_SPLIT_PARSER_H_
